"""Fits the landmark simulator's noise to the detectors on renders, and to real landmark tracks.

python benchmarks/fit_noise.py RENDERED_FOLDER REACH_GRASP_TRIALS.npz

Offset and wander need truth, so they come from the renders. Jitter and lapses are measured on both,
and the simulator takes the geometric mean: the real tracks are OpenPose's at a very low resolution.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import simplejpeg

from aratlive.edge_client.sources.recording import Recording
from aratlive.models.perception.detectors import Detectors
from aratlive.models.perception.patient_tracker import PatientTracker
from aratlive.models.perception.pose_triangulator import PoseTriangulator
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.vocabulary import Side
from aratlive.simulation.noise import NOISE_FILE, DetectorNoise, Noise

TRIALS = 12
UPPER_ARM_M = 0.3  # gives the real tracks their scale
MAD_TO_SIGMA = 1.4826


def spread(values: np.ndarray) -> float:
    return float(MAD_TO_SIGMA * np.nanmedian(np.abs(values)))


def jitter(track: np.ndarray) -> float:
    """White noise of deviation s has second differences of deviation s times the root of 6."""
    return spread(np.diff(track, 2, axis=0)) / 6**0.5


def lapses_per_s(seen: np.ndarray, duration_s: float) -> float:
    return float((seen[:-1] & ~seen[1:]).sum() / duration_s)


def rendered_errors(detectors: Detectors, folder: Path) -> Iterator[tuple[str, np.ndarray, float]]:
    """For each view: the part, its errors in metres (looks x points x 2), and its lapses a second."""
    truth, points = json.loads((folder / "truth.json").read_text()), dict(np.load(folder / "truth.npz"))
    recording = Recording(folder)
    setup = TrialSetup(find_item(truth["item"]), Side(truth["side"]), tuple(recording.cameras))
    tracker, reconstruction, pose = PatientTracker(setup), PoseTriangulator(setup), None
    errors, frames = defaultdict(list), defaultdict(list)
    for frame_set in recording.frame_sets():
        images = {frame.camera: simplejpeg.decode_jpeg(frame.jpeg) for frame in frame_set.frames}
        views = detectors.run(tracker.step(frame_set.time_s, images, pose))
        pose, frame = reconstruction.step(frame_set.time_s, views), round(30 * frame_set.time_s)
        for camera, seen in zip(setup.cameras, views, strict=True):
            parts = [
                ("hand", seen.hand, points["hand"], slice(None)),
                ("face", seen.body, points["pose"], slice(11)),
            ]
            for part, found, true_m, which in [*parts, ("body", seen.body, points["pose"], slice(11, 17))]:
                if found is not None:
                    error_px = found.points_px[which] - camera.project(true_m[frame, which].astype(float))
                    errors[part, camera.name].append(error_px / camera.px_per_m(true_m[frame, 0]))
                    frames[part, camera.name].append(frame)
    for key, track in errors.items():
        if len(track) > 20:
            seen = np.isin(np.arange(truth["frames"]), frames[key])
            yield key[0], np.array(track), lapses_per_s(seen, truth["frames"] / 30)


def real_figures(path: Path) -> dict[str, float]:
    table, figures = dict(np.load(path)), defaultdict(list)
    for start, stop in zip(table["offsets"], table["offsets"][1:], strict=False):
        seen = table["conf"][start:stop:2] > 0
        points_px = np.where(seen[..., None], table["xy"][start:stop:2].astype(float), np.nan)
        points_m = (
            points_px * UPPER_ARM_M / np.nanmedian(np.linalg.norm(points_px[:, 1] - points_px[:, 2], axis=1))
        )
        figures["body"].append(jitter(points_m[:, 1:4]))
        figures["hand"].append(jitter(points_m[:, 29:]))
        figures["lapses"].append(lapses_per_s(seen[:, 29:].all(axis=1), np.ptp(table["time"][start:stop])))
    return {name: float(np.mean(values)) for name, values in figures.items()}


def main(rendered: str, real: str) -> None:
    detectors, rows = Detectors.on("cpu"), defaultdict(list)
    folders = sorted(Path(rendered).glob("*/"))
    for folder in folders[:: max(len(folders) // TRIALS, 1)][:TRIALS]:
        for part, errors_m, lapses in rendered_errors(detectors, folder):
            offset_m = np.median(errors_m, axis=0)
            rows[part].append([spread(offset_m), spread(errors_m - offset_m), jitter(errors_m), lapses])
    on_renders, on_real = (
        {part: np.median(values, axis=0) for part, values in rows.items()},
        real_figures(Path(real)),
    )
    noise = {
        part: Noise(*np.round([offset, wander, (white * on_real.get(part, white)) ** 0.5], 4).tolist())
        for part, (offset, wander, white, _) in on_renders.items()
    }
    lapses = round(float(np.mean(rows["hand"], axis=0)[3] * on_real["lapses"]) ** 0.5, 2)
    NOISE_FILE.write_text(DetectorNoise(**noise, hand_lapses_per_s=lapses).model_dump_json(indent=1) + "\n")
    print("Renders (offset, wander, jitter, lapses):", on_renders, "\nReal (jitter, lapses):", on_real)


if __name__ == "__main__":
    main(*sys.argv[1:])
