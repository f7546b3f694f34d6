"""A few frames of a case, drawn by the product's own overlay, under its result."""

import tempfile
from collections import deque
from pathlib import Path

import av
import cv2
import numpy as np

from aratlive.edge_client.display.overlay import Overlay
from aratlive.models.arrays import Pixels
from aratlive.v1 import assessment_pb2 as pb
from benchmarks.real_footage.judging import Row
from benchmarks.real_footage.running import Run
from benchmarks.real_footage.sources import Clip

_TILES = 6
_LEAD_FRAMES = 4  # the body is not looked for in every frame, so the overlay holds it over from earlier ones
_WIDTH_PX, _LINE_HEIGHT_PX = 1920, 34


def write_contact_sheet(run: Run, row: Row, path: Path) -> None:
    if not run.acks:
        return
    shown = np.linspace(0, len(run.acks) - 1, _TILES).round().astype(int).tolist()
    tiles = _overlaid(run, shown)
    columns = 3 if len(run.sent.cameras) == 1 else 2
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
    grid = np.vstack([np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)])
    height_px = round(grid.shape[0] * _WIDTH_PX / grid.shape[1])
    resized = cv2.resize(grid, (_WIDTH_PX, height_px), interpolation=cv2.INTER_AREA)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not cv2.imwrite(str(path), np.vstack([_heading(row), resized])):
        raise OSError(f"Cannot write {path}.")


def _overlaid(run: Run, shown: list[int]) -> list[Pixels]:
    """In OpenCV's colour order. Only the frames needed are drawn: all would take as long as scoring them."""
    drawn = sorted({index for last in shown for index in range(max(last - _LEAD_FRAMES, 0), last + 1)})
    events = [pb.AssessResponse(ack=run.acks[index]) for index in drawn]
    events.append(pb.AssessResponse(assessment=run.assessment))
    with tempfile.TemporaryDirectory() as scratch:
        video = Path(scratch, "overlay.mp4")
        overlay = Overlay(Clip(run.sent.cameras, [run.sent.frame_sets[index] for index in drawn]), video)
        deque(overlay.steps(), maxlen=0)
        deque(overlay.drawing(events), maxlen=0)
        with av.open(str(video)) as container:
            # The overlay leaves out frames after the trial's time limit, so there may be fewer.
            frames = dict(zip(drawn, container.decode(video=0), strict=False))
    last_drawn = max(frames)
    return [
        np.asarray(frames[min(index, last_drawn)].to_ndarray(format="bgr24"), np.uint8) for index in shown
    ]


def _heading(row: Row) -> Pixels:
    result = row.status if row.score is None else f"score {row.score}"
    lines = [
        f"{row.case}: {result}, judged {row.verdict}  {row.note}",
        f"reasons: {', '.join(row.reasons) or 'none'}    questions: {', '.join(row.questions) or 'none'}",
        "    ".join(
            f"{name}: seen {event.seen_s}, label {event.label_s} ({event.verdict or 'not judged'})"
            for name, event in row.events.items()
        ),
    ]
    image = np.zeros((_LINE_HEIGHT_PX * len(lines) + _LINE_HEIGHT_PX // 2, _WIDTH_PX, 3), np.uint8)
    for number, line in enumerate(lines, 1):
        origin_px = (12, number * _LINE_HEIGHT_PX)
        cv2.putText(image, line, origin_px, cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 1, cv2.LINE_AA)
    return image
