"""A real 720p rig as JPEG and as H.264: its bit rate, its cost to the server, and its result.

python -m benchmarks.real_room > results.json

The footage is two calibrated views of a seated person who lifts a cup, played forward and then in reverse.
"""

import json

from aratlive.edge_client.client import Client
from aratlive.edge_client.local_server import local_server
from aratlive.study.bench.measure import measure, without_samples
from aratlive.study.bench.room import Replay, room_of, sent_as
from aratlive.v1 import assessment_pb2 as pb
from benchmarks.real_footage.catalogue import VIDEO
from benchmarks.real_footage.sources import with_json_calibration

FOLDER, ITEM = VIDEO / "corsmal-seated-cup-NONCOMMERCIAL", "block-7.5cm"


def main() -> None:
    clip = with_json_calibration(FOLDER)
    both_ways = [*clip.frame_sets, *clip.frame_sets[-2::-1]]
    frame_sets = (pb.FrameSet(time_s=index / 30, frames=one.frames) for index, one in enumerate(both_ways))
    jpeg, results = room_of(FOLDER, ITEM, "right", list(clip.cameras), frame_sets), {}
    with local_server("--backend", "cpu") as server, Client(server.access) as client:
        for room in (jpeg, sent_as(jpeg, "h264")):
            assessment = list(client.assess(Replay(room), room.item, room.side))[-1].assessment
            results[room.sends] = {
                "mbit_per_s_for_three_such_views": round(3 * room.mbit_per_s / len(room.cameras), 1),
                "status": pb.Status.Name(assessment.status),
                "probabilities": [round(chance, 3) for chance in assessment.task.probabilities],
                "lift_off_s": round(assessment.lift_off_s, 2),
                **without_samples(measure(server, room, rooms=1, runs=3)),
            }
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
