"""How smooth a speed profile is. SPARC and LDLJ follow Balasubramanian's definitions."""

import math
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aratlive.models.arrays import Floats, Ints, lengths

_SPARC_PADDING, _SPARC_CUTOFF_HZ, _SPARC_FLOOR = 4, 10.0, 0.05
_UNIT_RISE_M_S, _UNIT_SPACING_S = 0.02, 0.15
UNIT_SMOOTHING = 5  # frames; more would merge units


def sparc(speed: Floats, rate_hz: float) -> float:
    """Spectral arc length: minus the length of the normalised spectrum, up to its last notable bin."""
    size = 2 ** (math.ceil(math.log2(len(speed))) + _SPARC_PADDING)
    spectrum = np.abs(np.fft.rfft(speed, size))[np.fft.rfftfreq(size, 1 / rate_hz) <= _SPARC_CUTOFF_HZ]
    spectrum = spectrum / spectrum.max()
    spectrum = spectrum[: np.flatnonzero(spectrum >= _SPARC_FLOOR)[-1] + 1]
    return -float(np.hypot(1 / (len(spectrum) - 1), np.diff(spectrum)).sum())


def ldlj(speed: Floats, rate_hz: float) -> float:
    """Log dimensionless jerk."""
    jerk = np.diff(speed, 2) * rate_hz**2
    duration_s = len(speed) / rate_hz
    return -math.log(max(duration_s**3 / np.abs(speed).max() ** 2 * (jerk**2).sum() / rate_hz, 1e-12))


def movement_units(speed_m_s: Floats, rate_hz: float, noise_m_s: float = 0.0) -> int:
    """Peaks that rise 20 mm/s more than the noise from the trough before them, at least 150 ms apart."""
    speeds = speed_m_s.tolist()
    count, trough, last_s = 0, speeds[0], -math.inf
    for index, (before, here, after) in enumerate(zip(speeds, speeds[1:], speeds[2:], strict=False)):
        trough = min(trough, here)
        if (
            before < here >= after
            and here - trough > _UNIT_RISE_M_S + noise_m_s
            and index / rate_hz - last_s >= _UNIT_SPACING_S
        ):
            count, trough, last_s = count + 1, here, index / rate_hz
    return count


def smoothed(values: Floats, frames: int) -> Floats:
    """A centred, bell-weighted mean along the first axis, over an odd number of frames."""
    offsets, weights = _bell(frames)
    neighbours = values.take(np.arange(len(values))[:, None] + offsets, axis=0, mode="clip")
    return np.asarray(np.einsum("ij...,j->i...", neighbours, weights))


@cache
def _bell(frames: int) -> tuple[Ints, Floats]:
    weights = np.hanning(frames + 2)[1:-1]
    return np.arange(frames) - frames // 2, weights / weights.sum()


def speeds(positions_m: Floats, rate_hz: float, smoothing_frames: int = 7) -> Floats:
    """By central differences, after smoothing. Seven frames at 30 Hz remove what lies above about 4 Hz."""
    path_m = smoothed(positions_m, smoothing_frames)
    padded_m = np.concatenate([path_m[:1], path_m, path_m[-1:]])
    return lengths(padded_m[2:] - padded_m[:-2]) * (rate_hz / 2)


def without_glitches(path_m: Floats, longest: int) -> Floats:
    """A running median, which removes an excursion of up to that many frames and keeps a step."""
    padded_m = np.pad(path_m, [(longest, longest), (0, 0)], mode="edge")
    return np.asarray(np.median(sliding_window_view(padded_m, 2 * longest + 1, axis=0), axis=-1))
