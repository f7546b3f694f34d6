"""Writes an assessment's measures and 3D trajectories as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from aratlive.models.errors import InputError
from aratlive.models.folders import write_private
from aratlive.v1 import assessment_pb2 as pb

_MEASURES, _TRAJECTORIES = "measures.csv", "trajectories.csv"


def check_folder(folder: Path) -> None:
    """Before the trial, so that no attempt is wasted."""
    for name in (_MEASURES, _TRAJECTORIES):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists, from another trial. Give --csv another folder.")


def exporting(events: Iterable[pb.AssessResponse], folder: Path) -> Iterator[pb.AssessResponse]:
    """Passes the events on, then writes `measures.csv` and `trajectories.csv`."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for event in events:
        yield event
        if event.HasField("assessment"):
            _write(folder / _MEASURES, _measure_rows(event.assessment))
            _write(folder / _TRAJECTORIES, _trajectory_rows(event.assessment.trajectories))


def _write(path: Path, rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    write_private(path, text.getvalue().encode())


def _measure_rows(assessment: pb.Assessment) -> Iterator[Sequence[object]]:
    yield "item", "side", "phase", "measure", "value", "sigma", "unit"
    side = pb.Side.Name(assessment.side).removeprefix("SIDE_").lower()
    for measure in assessment.measures:
        phase = pb.Phase.Name(measure.phase).removeprefix("PHASE_") if measure.HasField("phase") else "all"
        yield (
            assessment.item,
            side,
            phase,
            measure.name,
            f"{measure.value:.4f}",
            f"{measure.sigma:.4f}",
            measure.unit,
        )


def _trajectory_rows(trajectories: pb.Trajectories) -> Iterator[Sequence[object]]:
    yield "time_s", "joint", "forward_m", "outward_m", "up_m", "sigma_m", "origin"
    for joint in trajectories.joints:
        columns = zip(joint.origins, joint.forward_m, joint.outward_m, joint.up_m, joint.sigma_m, strict=True)
        for frame, (origin, *values_m) in enumerate(columns):
            cells = ["" if origin == pb.ORIGIN_MISSING else f"{value_m:.4f}" for value_m in values_m]
            source = pb.Origin.Name(origin).removeprefix("ORIGIN_").lower()
            yield f"{frame / trajectories.rate_hz:.3f}", joint.name, *cells, source
