"""Writes a trial as a folder of videos, with their calibration and the truth."""

import json
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.perception.landmarks import ARMS
from aratlive.simulation.figure.performance import Performance
from aratlive.simulation.rendering import rig
from aratlive.simulation.rendering.look import Look
from aratlive.simulation.rendering.renderer import Renderer
from aratlive.simulation.rendering.therapist import has_therapist
from aratlive.simulation.rendering.video import VideoWriter, kept_frames


def render_trial(performance: Performance, look: Look, folder: Path) -> None:
    """`truth.json` is written last, so its presence marks a complete recording."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "truth.json").unlink(missing_ok=True)
    frames = len(performance.pose_m)
    with Renderer(performance, look) as renderer, ExitStack() as stack:
        cameras = renderer.cameras
        kept = np.array([kept_frames(frames, look, view) for view in range(len(cameras))])
        writers = [
            stack.enter_context(closing(VideoWriter(folder / f"{camera.name}.mp4", look, view)))
            for view, camera in enumerate(cameras)
        ]
        for frame in range(frames):
            for writer, picture, keep in zip(writers, renderer.draw(frame), kept[:, frame], strict=True):
                if keep:
                    writer.write(picture, frame)
    rotation, shift_m = rig.arbitrary_frame(look)
    calibration = rig.calibration_toml([rig.in_frame(camera, rotation, shift_m) for camera in cameras])
    (folder / "calibration.toml").write_text(calibration)
    np.savez_compressed(folder / "truth.npz", kept=kept, **_truth_arrays(performance, rotation, shift_m))
    (folder / "truth.json").write_text(
        json.dumps(
            truth_record(performance)
            | {"look": asdict(look) | {"therapist": has_therapist(performance.motion, look)}},
            indent=1,
        )
    )


def truth_record(performance: Performance) -> dict[str, Any]:
    """The truth as plain data."""
    truth = performance.truth
    return {
        "item": performance.item_name,
        "side": performance.side.value,
        "score": truth.score,
        "reasons": list(truth.reasons),
        "trunk_lean_deg": truth.measures["trunk_lean_deg"],
        "phases_s": {phase.name: [span.start_s, span.end_s] for phase, span in truth.best_spans.items()},
        "spans": [
            {
                "phase": span.phase.name,
                "start_s": span.start_s,
                "end_s": span.end_s,
                "finished": span.finished,
            }
            for span in truth.spans
        ],
        "phase_scores": {phase.name: score for phase, score in truth.phase_scores.items()},
        "impaired": {phase.name: elements for phase, elements in truth.impaired.items()},
        "measures": truth.measures,
        "phase_measures": {phase.name: measures for phase, measures in truth.phase_measures.items()},
        "product_measures": truth.product_measures,
        "answers": asdict(truth.answers),
        "frames": len(performance.pose_m),
        "seed": performance.seed,
        "events": list(performance.events),
        "patient": asdict(performance.patient),
    }


def _truth_arrays(performance: Performance, rotation: Floats, shift_m: Floats) -> dict[str, Any]:
    points_m = {
        "pose": performance.pose_m,
        "arm": performance.pose_m[:, list(ARMS[performance.side][:3])],
        "hand": performance.hand_m,
        "other_hand": performance.other_hand_m,
    }
    arrays: dict[str, Any] = {"times_s": performance.times_s, "labels": performance.truth.labels}
    if performance.object_m is not None and performance.object_up is not None:
        points_m |= {"object": performance.object_m, "block": performance.object_m}
        arrays |= {"object_up": performance.object_up @ rotation.T, "object_held": performance.object_held}
    arrays |= {name: (values @ rotation.T + shift_m).astype(np.float32) for name, values in points_m.items()}
    return arrays | {"world_axes": rotation.T, "world_origin": shift_m}
