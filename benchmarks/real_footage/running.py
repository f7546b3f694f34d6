"""Sends one case as `aratlive assess` does: through the spool, with default settings."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from aratlive.edge_client.client import Client, start_message
from aratlive.edge_client.delivery import deliver, spool
from aratlive.edge_client.sources.h264 import AsH264
from aratlive.edge_client.sources.source import Source, Step
from aratlive.v1 import assessment_pb2 as pb
from benchmarks.real_footage.case import Case
from benchmarks.real_footage.sources import Clip


@dataclass(frozen=True)
class Run:
    sent: Clip
    acks: list[pb.Ack]
    assessment: pb.Assessment


class _Remembering:
    """Keeps what a source sent, for the contact sheet."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.cameras = source.cameras
        self.frame_sets: list[pb.FrameSet] = []

    def steps(self) -> Iterator[Step]:
        for step in self._source.steps():
            if isinstance(step, pb.FrameSet):
                self.frame_sets.append(step)
            yield step

    def task_completed(self) -> None:
        self._source.task_completed()


def run_case(client: Client, case: Case, as_h264: bool = False) -> Run:
    source = _Remembering(case.open_source())
    start = start_message(source, case.item, case.side, landmarks=True)
    with tempfile.TemporaryDirectory() as scratch:
        trial = spool(Path(scratch), start, AsH264(source) if as_h264 else source)
        try:
            # With no patience, since sending it again would hide a failure of the server.
            events = list(deliver(client, trial, patience_s=0, on_completed=source.task_completed))
        finally:
            trial.close()
    acks = [event.ack for event in events if event.HasField("ack")]
    return Run(Clip(source.cameras, source.frame_sets), acks, events[-1].assessment)
