"""Rendered trials as rooms. Their videos are read with OpenCV, since a GPU host may have no PyAV."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from aratlive.edge_client.demo import DEMO_TRIAL
from aratlive.edge_client.sources.calibration_file import calibrated_sizes_px, cameras_for
from aratlive.edge_client.sources.synchronize import Shot, synchronize
from aratlive.models.errors import InputError
from aratlive.models.runtime.frames import encode_jpeg
from aratlive.study.bench.room import Room, enlarged, room_of

from .options import Options

_REHEARSED_FRAME_SETS = 4


def read_trial(folder: Path) -> Room:
    truth, calibration = json.loads((folder / "truth.json").read_bytes()), folder / "calibration.toml"
    videos, sizes_px = sorted(folder.glob("*.mp4")), calibrated_sizes_px(calibration)
    cameras = cameras_for({video.stem: sizes_px[video.stem.casefold()] for video in videos}, calibration)
    frame_sets = synchronize([_shots(video) for video in videos])
    return room_of(folder, truth["item"], truth["side"], cameras, frame_sets)


def standard_room(options: Options) -> Room:
    """What `aratlive bench` plays: the demo at 1280x720. A rehearsal plays only its first moments."""
    room = read_trial(DEMO_TRIAL)
    if options.rehearse:
        first = slice(_REHEARSED_FRAME_SETS)
        room = replace(room, messages=room.messages[first], times_s=room.times_s[first])
    return enlarged(room)


def _shots(video: Path) -> Iterator[Shot]:
    """A render's frames are evenly spaced."""
    capture = cv2.VideoCapture(str(video))
    rate_hz, count = capture.get(cv2.CAP_PROP_FPS), int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    for index in range(max(count, 1)):
        was_read, image = capture.read()
        if not was_read:
            raise InputError(f"OpenCV cannot read frame {index} of {video}.")
        yield Shot(index / rate_hz, encode_jpeg(np.asarray(image, np.uint8), "BGR"))
