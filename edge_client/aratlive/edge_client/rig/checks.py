"""What `doctor` checks, of a few seconds from the cameras and of the server."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from aratlive.edge_client.client import Client, ServerError
from aratlive.edge_client.rig.calibrate import grey_of
from aratlive.edge_client.rig.scenery import scenery_file, shift_px
from aratlive.edge_client.sources.landmarks_only import LocalTracker
from aratlive.edge_client.sources.synchronize import MAX_SKEW_S, Shot, synchronize
from aratlive.models.assessment.rig_check import RigCheck
from aratlive.models.experts.bundle import Bundle
from aratlive.models.geometry.camera import Camera
from aratlive.models.perception.detectors import MAX_DISAGREEMENT_PX, Detectors
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.items import ITEMS
from aratlive.models.protocol.vocabulary import Side
from aratlive.v1 import assessment_pb2 as pb

_GOOD_RATE_HZ, _GOOD_SHARE, _DARK_LEVEL, _KNOCKED_PX = 24.0, 0.7, 35, 3.0

Footage = Mapping[str, Sequence[Shot]]  # by camera


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool | None  # None if it could not be checked
    finding: str
    advice: str = ""


def check_feeds(cameras: Sequence[Camera], footage: Footage, seconds: float) -> Iterator[Check]:
    times_s = {name: np.array([shot.time_s for shot in shots]) for name, shots in footage.items()}
    for camera in cameras:
        rate_hz, shots = len(times_s[camera.name]) / seconds, footage[camera.name]
        finding = f"{camera.size_px[0]}x{camera.size_px[1]}, {rate_hz:.0f} frames a second"
        advice = "Add light, turn off automatic exposure, or move it to another USB controller."
        yield Check(f"Camera {camera.name}", rate_hz >= _GOOD_RATE_HZ, finding, advice)
        if shots and grey_of(pb.Frame(jpeg=shots[-1].jpeg), camera).mean() < _DARK_LEVEL:
            yield Check(
                f"Camera {camera.name}", False, "The picture is nearly black", "Uncover it, or add light."
            )
    pairs = list(combinations([times for times in times_s.values() if len(times)], 2))
    if pairs:
        skew_s = max(float(np.median(np.abs(a[:, None] - b).min(axis=1))) for a, b in pairs)
        finding = (
            f"Frames arrive up to {1000 * skew_s:.0f} ms apart. A camera's own delay cannot be seen from here"
        )
        yield Check("Skew", skew_s <= MAX_SKEW_S, finding, "Run every camera at the same frame rate.")


def check_scenery(cameras: Sequence[Camera], footage: Footage, calibration: Path) -> Iterator[Check]:
    if not scenery_file(calibration).exists():
        yield Check("Drift", None, "Only `aratlive calibrate` saves the room's features to compare with")
        return
    for camera in (camera for camera in cameras if footage[camera.name]):
        greys = [grey_of(pb.Frame(jpeg=shot.jpeg), camera) for shot in footage[camera.name][::10]]
        moved_px = shift_px(calibration, camera.name, greys)
        if moved_px is None:
            yield Check(
                f"Drift of {camera.name}",
                None,
                "The room cannot be recognised. If the camera has moved, calibrate again",
            )
        else:
            finding = f"The room has moved {moved_px:.1f} px since the calibration"
            yield Check(
                f"Drift of {camera.name}", moved_px <= _KNOCKED_PX, finding, "Run `aratlive calibrate` again."
            )


def check_framing(
    cameras: Sequence[Camera], footage: Footage, side: Side, views: Mapping[str, str]
) -> Iterator[Check]:
    """Tracked here, so that no picture is sent. `views` says what each camera is to this arm."""
    setup, detectors = TrialSetup(ITEMS[0], side, tuple(cameras)), Detectors.on("cpu")
    tracker, rig = LocalTracker(setup, detectors, Bundle.load()), RigCheck(setup)
    sets = list(synchronize([iter(footage[camera.name]) for camera in cameras]))[:45]
    tracked = [step for step in map(tracker.track, sets) if step.observation.views]
    for step in tracked:
        rig.observe(step.pose, step.observation.disagreements)
    poses = [step.pose for step in tracked[len(tracked) // 3 :] if step.pose and step.pose.bodies]
    name, needed = f"Framing, {side.value} arm", min(len(cameras), 2) if setup.calibrated else 1
    if not poses:
        yield Check(name, False, "Nobody is seen", "Seat someone at the table, with their hands on it.")
        return
    for part, seen_by in (("trunk", [set(p.bodies) for p in poses]), ("hand", [set(p.hands) for p in poses])):
        usual = [
            c.name for view, c in enumerate(cameras) if np.mean([view in s for s in seen_by]) >= _GOOD_SHARE
        ]
        named = (
            ", ".join(n if views[n] == n.casefold() else f"{n} ({views[n]})" for n in usual) or "no camera"
        )
        advice = f"Aim {needed} or more cameras at the {part}, with nothing in the way."
        yield Check(name, len(usual) >= needed, f"The {part} is followed by {named}", advice)
    if setup.calibrated and len(cameras) > 1:
        faults = [mismatch.text.rstrip(".") for mismatch in rig.mismatches()]
        if np.mean([len(pose.bodies) > 1 for pose in poses]) < _GOOD_SHARE:
            faults.append("No two views agree on the trunk. Check that no cameras have been swapped")
        yield Check(
            f"Calibration, {side.value} arm", not faults, [*faults, "The views agree on the patient"][0]
        )


def check_server(client: Client) -> Iterator[Check]:
    try:
        description = client.describe()
    except ServerError as error:
        yield Check(
            "Server", False, str(error).rstrip("."), "Trials can still be captured, and are scored later."
        )
        return
    source, backend = description.provenance, description.backend_check
    yield Check(
        "Server",
        True,
        f"Version {source.server_version}, bundle {source.bundle} ({source.bundle_sha256[:12]})",
    )
    finding = f"{source.backend} on {backend.device}"
    if source.backend != "cpu":
        finding += (
            f", fp{16 if backend.half_precision else 32}, {backend.disagreement_px:.2f} px from the CPU"
        )
    yield Check(
        "Back end", backend.disagreement_px <= MAX_DISAGREEMENT_PX, finding, "Serve with --backend cpu."
    )
