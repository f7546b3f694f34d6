"""One view's wrist speed and elbow angle, beside the 3D reference of ../shared/data/video/gross-with-3d.

python -m benchmarks.real_kinematics

Each arm of each clip goes through a real server. The reference is itself markerless, and has errors.
"""

import json
from pathlib import Path

import click
import numpy as np

from aratlive.edge_client.client import Client
from aratlive.edge_client.local_server import local_server
from aratlive.models.state.kinematics import angle_deg
from aratlive.models.state.record import RATE_HZ
from aratlive.models.state.smoothness import speeds
from aratlive.v1 import assessment_pb2 as pb
from benchmarks.checkout import RESULTS, listen_option, working_tree_revision
from benchmarks.real_footage.case import Case
from benchmarks.real_footage.catalogue import VIDEO, gross_with_3d

_JOINTS = ("shoulder", "elbow", "wrist")
_NAMES_LINE, _HEADER_LINES, _ROWS_A_FRAME = 3, 5, 2


def _clip(case: Case) -> str:
    return case.label.split(f"-{case.item}")[0]


def _reference_m(path: Path, side: str) -> np.ndarray:
    """Joints x frames x 3, from a TRC file at twice the video's rate."""
    names = path.read_text("utf-8").splitlines()[_NAMES_LINE].split()[2:]
    rows = np.loadtxt(path, skiprows=_HEADER_LINES, usecols=range(2, 2 + 3 * len(names)))
    points_m = rows[::_ROWS_A_FRAME].reshape(-1, len(names), 3)
    return np.array([points_m[:, names.index(side[0].upper() + joint.title())] for joint in _JOINTS])


def _errors(client: Client, case: Case) -> dict[str, float]:
    *_, last = client.assess(case.open_source(), case.item, case.side, record=False, trajectories=True)
    tracks = {track.name: track for track in last.assessment.trajectories.joints}
    ours_m = np.array([[tracks[j].forward_m, tracks[j].outward_m, tracks[j].up_m] for j in _JOINTS]).swapaxes(
        1, 2
    )
    theirs_m = _reference_m(VIDEO / "gross-with-3d" / _clip(case) / "reference.trc", case.side)
    placed = np.flatnonzero((np.array([tracks[j].origins for j in _JOINTS]) != pb.ORIGIN_MISSING).all(axis=0))
    placed = placed[placed < theirs_m.shape[1]]
    (our_deg, our_m_s), (their_deg, their_m_s) = (
        (angle_deg(elbow - shoulder, wrist - elbow), speeds(wrist, RATE_HZ).max())
        for shoulder, elbow, wrist in (ours_m[:, placed], theirs_m[:, placed])
    )
    return {
        "elbow_error_deg": round(float(np.median(np.abs(our_deg - their_deg))), 1),
        "peak_speed_error": round(abs(float(our_m_s / their_m_s) - 1), 3),
        "frames_compared": round(len(placed) / theirs_m.shape[1], 2),
    }


@click.command(help=__doc__)
@listen_option
def main(listen: str) -> None:
    cases = {f"{_clip(case)} {case.side}": case for case in gross_with_3d()}
    with local_server("--listen", listen) as server, Client(server.access) as client:
        arms = {name: _errors(client, case) for name, case in cases.items()}
    medians = {
        key: float(np.median([arm[key] for arm in arms.values()])) for key in next(iter(arms.values()))
    }
    report = json.dumps({"revision": working_tree_revision(), "median": medians, "arms": arms}, indent=1)
    (RESULTS / "real_kinematics.json").write_text(report + "\n", "utf-8")
    click.echo(report)


if __name__ == "__main__":
    main()
