"""Refits `joint_centres.OFFSETS_M` to the truth of rendered trials, through a real server.

python benchmarks/fit_joint_centres.py RENDERED_FOLDER    # from `aratlive simulate --bodies training`
"""

import json
import sys
from pathlib import Path

import numpy as np

from aratlive.edge_client.client import Client
from aratlive.edge_client.local_server import local_server
from aratlive.edge_client.sources.recording import Recording
from aratlive.models.state.joint_centres import OFFSETS_M, directions
from aratlive.models.state.record import BODY_JOINTS, JOINTS
from aratlive.v1 import assessment_pb2 as pb


def found_and_true_m(client: Client, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    truth, arrays = json.loads((folder / "truth.json").read_text()), np.load(folder / "truth.npz")
    *_, last = client.assess(Recording(folder), truth["item"], truth["side"], trajectories=True)
    tracks = last.assessment.trajectories
    seen = np.flatnonzero(
        np.all([np.equal(joint.origins, pb.ORIGIN_SEEN) for joint in tracks.joints], axis=0)
    )
    found_m = np.transpose(
        [[joint.forward_m, joint.outward_m, joint.up_m] for joint in tracks.joints], (2, 0, 1)
    )
    true_m = np.zeros((len(seen), len(JOINTS), 3))
    true_m[:, :2], true_m[:, len(BODY_JOINTS) :] = arrays["arm"][seen, :2], arrays["hand"][seen]
    return found_m[seen], (true_m - tracks.origin_m) @ np.reshape(tracks.axes, (3, 3)).T


def least_absolute(design: np.ndarray, target: np.ndarray) -> np.ndarray:
    weights = np.ones(len(target))
    for _ in range(15):
        solution = np.linalg.lstsq(design * weights[:, None], target * weights)[0]
        weights = (np.abs(design @ solution - target) + 0.002) ** -0.5
    return solution


def main(rendered: str) -> None:
    with local_server() as server, Client(server.access) as client:
        pairs = [found_and_true_m(client, folder) for folder in sorted(Path(rendered).glob("*/"))]
    found_m, true_m = map(np.concatenate, zip(*pairs, strict=True))
    for joint, offsets_m in OFFSETS_M.items():
        design = directions(found_m)[:, list(offsets_m)].swapaxes(1, 2).reshape(-1, len(offsets_m))
        left_m = least_absolute(design, (true_m - found_m)[:, joint].ravel())
        print(
            JOINTS[joint],
            dict(zip(offsets_m, (left_m + list(offsets_m.values())).round(4).tolist(), strict=True)),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
