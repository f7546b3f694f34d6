"""A movement as overlapping minimum-jerk steps of a few named quantities."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from aratlive.models.arrays import Floats
from aratlive.simulation.figure.rotations import part_of

RATE_HZ = 30


def minimum_jerk(share: Floats) -> Floats:
    share = np.clip(share, 0, 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


class Track:
    """A number or array. Steps add up, so one may begin before the last has ended."""

    def __init__(self, first: ArrayLike) -> None:
        self.first: Floats = np.asarray(first, float)
        self.last = self.first
        self._steps: list[tuple[float, float, Floats]] = []

    def to(self, value: ArrayLike, start_s: float, duration_s: float) -> None:
        self.by(np.asarray(value, float) - self.last, start_s, duration_s)

    def by(self, change: ArrayLike, start_s: float, duration_s: float) -> None:
        self._steps.append((start_s, duration_s, np.asarray(change, float)))
        self.last = self.last + self._steps[-1][2]

    def swell(self, change: ArrayLike, start_s: float, duration_s: float) -> None:
        """There and back."""
        self.by(change, start_s, 0.55 * duration_s)
        self.by(-np.asarray(change, float), start_s + 0.45 * duration_s, 0.55 * duration_s)

    def at(self, times_s: Floats) -> Floats:
        values = np.repeat(self.first[None], len(times_s), axis=0)
        for start_s, duration_s, change in self._steps:
            values += np.multiply.outer(minimum_jerk((times_s - start_s) / duration_s), change)
        return values


class RotationTrack:
    def __init__(self, first: Floats) -> None:
        self.first = self.last = first
        self._steps: list[tuple[float, float, Floats]] = []

    def to(self, rotation: Floats, start_s: float, duration_s: float) -> None:
        self._steps.append((start_s, duration_s, rotation @ self.last.T))
        self.last = rotation

    def at(self, times_s: Floats) -> Floats:
        rotations = np.repeat(self.first[None], len(times_s), axis=0)
        for start_s, duration_s, change in self._steps:
            rotations = part_of(change, minimum_jerk((times_s - start_s) / duration_s)) @ rotations
        return rotations


@dataclass
class Timeline:
    """What the right arm and the trunk are asked to do. Movement starts at time zero."""

    goal_m: Track  # where the grip point should be
    grip_m: Track  # that point, in the hand's frame
    hand: RotationTrack
    shape_deg: Track
    pole: Track  # where the elbow points
    wrist_deg: Track | None = None  # if given, the hand follows the forearm and `hand` is unused
    thing_in_hand: RotationTrack = field(default_factory=lambda: RotationTrack(np.eye(3)))
    trunk_deg: Track = field(default_factory=lambda: Track(np.zeros(3)))
    head_deg: Track = field(default_factory=lambda: Track(np.zeros(3)))
    girdle_m: Track = field(default_factory=lambda: Track(np.zeros(2)))  # hike and protraction
    unsteadiness: Track = field(default_factory=lambda: Track(0))  # 0 while the hand is supported
    help: Track = field(default_factory=lambda: Track(0))  # 1 while the other hand holds the wrist
    support: Track = field(default_factory=lambda: Track(0))  # 1 while a therapist holds the elbow
    holds_s: list[tuple[float, float]] = field(default_factory=list)
    pushes_s: list[tuple[float, float]] = field(default_factory=list)
    now_s: float = 0  # how far the script has got
    timed_s: float | None = None  # from onset to release or touch, of a try that completes the task
    over_s: float = 0  # when the hand is clear or the patient has given up


def smooth_noise(
    rng: np.random.Generator, times_s: Floats, band_hz: tuple[float, float], columns: int
) -> Floats:
    """Frames x columns of band-limited noise with unit variance."""
    rates_hz, phases = rng.uniform(*band_hz, (columns, 4)), rng.uniform(0, 1, (columns, 4))
    noise: Floats = np.sin(2 * np.pi * (times_s[:, None, None] * rates_hz + phases)).sum(axis=-1) / np.sqrt(2)
    return noise


def envelope(values: Floats, frames: int) -> Floats:
    """A smooth curve that is nowhere below the values."""
    padded = np.pad(values, 2 * frames, mode="edge")
    widened = np.lib.stride_tricks.sliding_window_view(padded, 2 * frames + 1).max(axis=1)
    window = np.hanning(2 * frames + 3)[1:-1]
    return np.convolve(widened, window / window.sum(), mode="valid")
