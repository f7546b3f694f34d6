"""Each camera's own 2D points, which CTR-GCN reads. The two views are chosen by where their cameras stand."""

from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, mean_of, unit
from aratlive.models.perception.landmarks import BODY_POINTS, EARS, HIPS, MID_SHOULDERS, NOSE
from aratlive.models.perception.objects.detection import ObjectDetection
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.state.record import BODY_JOINTS, VIEWS, Motion

_AHEAD_OF_SHOULDERS_M = np.array([0.25, 0.1, 0.0])
_LOOKS_DOWN = 0.7
_BODY, _HAND, _OBJECT = slice(len(BODY_JOINTS) + 1), slice(len(BODY_JOINTS) + 1, -1), slice(-1, None)


def workspace_m(pose: Pose) -> Floats:
    return np.asarray((MID_SHOULDERS @ pose.body.position_m) + _AHEAD_OF_SHOULDERS_M @ pose.axes.rows)


def choose_views(setup: TrialSetup, pose: Pose) -> dict[str, int]:
    """The camera that looks down most steeply, if any does, and the next nearest to the tested side."""
    best: dict[str, tuple[float, int]] = {}
    for view, camera in enumerate(setup.cameras):
        if setup.calibrated or view in pose.bodies:
            _, outward, up = pose.axes.rows @ unit(camera.position_m - workspace_m(pose))
            name, merit = ("top", up) if up > _LOOKS_DOWN else ("ipsilateral", outward)
            if name not in best or merit > best[name][0]:
                best[name] = merit, view
    return {name: view for name, (_, view) in best.items()}


@dataclass(frozen=True)
class _Placement:
    view: int
    origin_px: Floats
    to_metres: Floats  # 2 x 2


class ViewPoints:
    """Each picture is scaled to metres at the patient, and turned so that any rig's look alike."""

    def __init__(self, setup: TrialSetup, first: Pose) -> None:
        arm, other = setup.arm, setup.other_arm
        sources = [[arm.shoulder], [arm.elbow], [other.shoulder], [other.wrist, other.index_finger]]
        sources += [[NOSE], EARS, HIPS, [arm.wrist]]
        self._mixes = np.array([mean_of(source, BODY_POINTS) for source in sources])
        shoulders_m, (forward, outward, up) = (MID_SHOULDERS @ first.body.position_m), first.axes.rows
        self._placements = {}
        for name, view in choose_views(setup, first).items():
            camera = setup.cameras[view]
            second = unit(camera.rotation[:2] @ (outward if name == "top" else up))
            along = np.array([second[1], -second[0]])
            along = along if along @ camera.rotation[:2] @ (forward - 0.1 * outward) > 0 else -along
            to_metres = np.array([along, second]).T / camera.px_per_m(shoulders_m)
            self._placements[VIEWS.index(name)] = _Placement(
                view, camera.project(shoulders_m[None])[0], to_metres
            )

    def record(self, frame: Motion, pose: Pose, detection: ObjectDetection | None) -> None:
        seen, points_m = np.zeros((len(VIEWS), 3)), frame.view_points_m
        for index, placement in self._placements.items():
            body, hand = pose.bodies.get(placement.view), pose.hands.get(placement.view)
            parts_px = [
                (_BODY, self._mixes @ body.points_px if body else None),
                (_HAND, hand.points_px if hand else None),
                (_OBJECT, detection.now_px.get(placement.view) if detection else None),
            ]
            for part, (nodes, points_px) in enumerate(parts_px):
                if points_px is not None:
                    points_m[index, nodes] = (points_px - placement.origin_px) @ placement.to_metres
                    seen[index, part] = 1
        frame.flat_view_parts_seen = seen.ravel()
