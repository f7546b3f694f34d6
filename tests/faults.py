"""Seeded faults in the middle of a trial. After each, the trial must be stored once, with its usual result.
One that a fault cut or damaged for good must have the result of all that was left of it."""

import resource
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack
from itertools import pairwise

import numpy as np
from google.protobuf import proto

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client, ServerError, as_request
from aratlive.edge_client.delivery import Resent, resend_waiting
from aratlive.edge_client.spool import SpooledTrial
from aratlive.edge_client.spool_file import MAGIC, framed
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb
from tests.deployment import Link, Postgres, Proxy, Server, free_address, set_up_access, wait_for
from tests.support import ROOT, without_id

ALONE = (
    "server killed",
    "link cut",
    "server's disk full",
    "edge's disk full",
    "edge killed",
    "edge killed while capturing",
)
DAMAGED = ("spool's bit flipped", "spool's block overwritten")
ALONE += DAMAGED
REPLICATED = ("replica killed", "proxy killed", "database restarted")
_KILL_THE_EDGE = ("edge killed", "edge killed while capturing", *DAMAGED)
_BLOCK_BYTES = 4096
_NO_LIMIT = (resource.RLIM_INFINITY, resource.RLIM_INFINITY)


def _damage(path, kind, steps, rng):
    """A bit anywhere after the first line, or a block of frame sets. Gives the steps that must be sent."""
    data = bytearray(path.read_bytes())
    sizes = [len(framed(as_request(step).SerializeToString())) for step in steps]
    edges = len(data) - sum(sizes) + np.cumsum([0, *sizes])
    if kind == "spool's bit flipped":
        data[int(rng.integers(len(MAGIC), len(data)))] ^= 1 << int(rng.integers(8))
        path.write_bytes(data)
        return steps
    first = int(rng.integers(edges[0], edges[-2] - _BLOCK_BYTES))
    whole = bytes(data)
    data[first : first + _BLOCK_BYTES] = (
        rng.bytes(_BLOCK_BYTES) if rng.random() < 0.5 else bytes(_BLOCK_BYTES)
    )
    path.write_bytes(data)
    spared = [step for step, (a, b) in zip(steps, pairwise(edges), strict=True) if data[a:b] == whole[a:b]]
    return [*spared[:-1], pb.End(reason=pb.END_REASON_INTERRUPTED)]


class Site(ExitStack):
    """One server on SQLite behind a link, or two replicas on PostgreSQL behind HAProxy, with TLS."""

    def __init__(self, folder, replicated):
        super().__init__()
        self.folder, self.stored, self._undisturbed = folder, [], {}
        if replicated:
            self.database, address = self.enter_context(Postgres()), free_address()
            options = ["--database", self.database.new_database()]
            access = set_up_access(folder, address, *options)
            self.servers = [
                self.enter_context(Server(folder, *options, "--client-certificates")) for _ in range(2)
            ]
            self.proxy = self.enter_context(Proxy(address, self.servers, folder / "tls"))
        else:
            self.servers = [self.enter_context(Server(folder))]
            self.link = self.enter_context(Link(self.servers[0].address))
            access = Access(address=self.link.address)
        (folder / "edge.json").write_text(access.model_dump_json())
        self._access, self._replicated = access, replicated

    @property
    def access(self):
        return self._access if self._replicated else self.servers[0].owners_access(self.link.address)

    def is_up(self):
        try:
            with Client(self.access) as client:
                return client.describe()
        except ServerError:
            return None

    def _strike(self, kind, edge, lasting_s):
        if kind in ("server killed", "replica killed"):
            victim = max(self.servers, key=Server.is_scoring)
            victim.kill()
            if kind == "replica killed":  # the other one must take over
                return victim.start
            victim.start()
        elif kind in _KILL_THE_EDGE:
            edge.kill()
        elif kind.endswith("disk full"):  # no file may grow, or be written to at all
            pid = edge.pid if kind.startswith("edge") else self.servers[0].process.pid
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
            if kind.startswith("server"):
                time.sleep(2 + lasting_s)
                resource.prlimit(pid, resource.RLIMIT_FSIZE, _NO_LIMIT)
        else:
            part = {"link cut": "link", "proxy killed": "proxy", "database restarted": "database"}[kind]
            getattr(self, part).crash() if part == "database" else getattr(self, part).kill()
            time.sleep(lasting_s)
            getattr(self, part).start()
        return lambda: None

    def _events(self, client, start, steps, is_whole):
        """With no fault. A whole trial's are worked out once."""
        key = start.trial_id if is_whole else None
        if key is None or key not in self._undisturbed:
            unrecorded = pb.Start.FromString(start.SerializeToString())
            unrecorded.unrecorded = True
            self._undisturbed[key] = list(client.stream(unrecorded, steps, lambda: None))
        return self._undisturbed[key]

    def suffer(self, kind, start, steps, rng, speed=4.0):
        """Gives the longest silence between two events after the fault, in seconds."""
        wait_for(self.is_up)
        trial_id, path, spool = str(uuid.uuid4()), self.folder / "requests", self.folder / "spool/edge"
        with path.open("wb") as file:
            for request in [pb.AssessRequest(start=start), *map(as_request, steps)]:
                proto.serialize_length_prefixed(request, file)
        # A fifth of the faults come as the result is being stored.
        last = len(steps) - 1
        may_be_late = kind not in ("edge killed while capturing", *DAMAGED)
        at = last if rng.random() < 0.2 and may_be_late else int(rng.integers(1, last - 20))
        arguments = [
            self.folder / "edge.json",
            spool,
            path,
            trial_id,
            "inf" if kind in ("edge killed", *DAMAGED) else speed,
        ]
        command, events, times_s, mend = (
            [sys.executable, "-m", "tests.edge_process", *map(str, arguments)],
            [],
            [],
            None,
        )
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, cwd=ROOT, text=True
        ) as edge:
            for time_s, data in (line.split() for line in edge.stdout if line.endswith("\n")):
                events.append(pb.AssessResponse.FromString(bytes.fromhex(data)))
                if mend is None and events[-1].ack.frame_sets == at:
                    mend = self._strike(kind, edge, rng.uniform(0, 1))
                times_s += [float(time_s)] * (mend is not None)
        mend()
        wait_for(self.is_up)
        whole = steps
        if kind in DAMAGED:
            steps = _damage(spool / f"{trial_id}.trial", kind, steps, rng)
        elif kind in _KILL_THE_EDGE:
            for waiting in SpooledTrial.waiting(spool):
                captured = list(waiting.steps())
                waiting.close()
                assert len(captured) > at and captured[:-1] == steps[: len(captured) - 1], (
                    "nothing captured is lost"
                )
                steps = captured
        with Client(self.access) as client:
            for _, sent in resend_waiting(client, spool, 60):
                assert isinstance(sent, Resent), sent
                assert (sent.mended_bits, sent.lost_bytes > 0) == (kind == DAMAGED[0], kind == DAMAGED[1])
            undisturbed = self._events(client, start, steps, is_whole=steps == whole)
            stored = client.call(client.records.GetTrial, rpb.GetTrialRequest(trial_id=trial_id)).trial
            pages = client.pages(client.records.ListTrials, rpb.ListTrialsRequest())
            self.stored.insert(0, trial_id)
            assert [trial.id for page in pages for trial in page.trials] == self.stored, "each is stored once"
        assert without_id(stored.assessment) == undisturbed[-1].assessment
        assert not list(spool.glob("*.trial"))
        if kind not in _KILL_THE_EDGE:
            assert events == [*undisturbed[:-1], pb.AssessResponse(assessment=stored.assessment)], (
                "no event is repeated"
            )
        return max((b - a for a, b in pairwise(times_s)), default=0)
