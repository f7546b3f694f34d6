"""How far the detectors' landmarks are from the truth. `benchmarks/fit_noise.py` measures the values."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

NOISE_FILE = Path(__file__).with_name("noise.json")


class Noise(NamedTuple):
    """Standard deviations along one axis of one view."""

    offset_m: float  # fixed for the trial
    wander_m: float  # changes over about half a second
    jitter_m: float  # new on every frame


class DetectorNoise(BaseModel):
    face: Noise
    body: Noise
    hand: Noise
    hand_lapses_per_s: float


@cache
def fitted_noise() -> DetectorNoise:
    return DetectorNoise.model_validate_json(NOISE_FILE.read_bytes())
