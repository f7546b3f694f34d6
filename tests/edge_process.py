"""An edge that can be killed: captures saved requests at some pace, and delivers them through the spool.

python -m tests.edge_process ACCESS.json SPOOL_FOLDER REQUESTS TRIAL_ID SPEED
"""

import math
import sys
import time
from pathlib import Path

from google.protobuf import proto

from aratlive.edge_client.client import Client
from aratlive.edge_client.delivery import deliver, spool
from aratlive.v1 import assessment_pb2 as pb


def read_requests(path):
    with Path(path).open("rb") as file:
        return list(iter(lambda: proto.parse_length_prefixed(pb.AssessRequest, file), None))


class Camera:
    def __init__(self, requests, speed):
        self._requests, self._speed = requests, speed

    def steps(self):
        started_s = time.monotonic()
        for step in (getattr(request, request.WhichOneof("step")) for request in self._requests):
            time.sleep(max(started_s + getattr(step, "time_s", 0) / self._speed - time.monotonic(), 0))
            yield step


def main(access, folder, path, trial_id, speed):
    first, *rest = read_requests(path)
    first.start.trial_id = trial_id
    with Client(access) as client:
        trial = spool(Path(folder), first.start, Camera(rest, float(speed)))
        if math.isinf(float(speed)):
            trial.wait_until_recorded()
        for event in deliver(client, trial, 60):
            print(time.time(), event.SerializeToString().hex(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
