"""A movement as named columns of one array, so that resampling and filtering treat them all at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from aratlive.models.arrays import Floats, Ints
from aratlive.models.protocol.items import TRIAL_LIMIT_S

RATE_HZ = 30


_DIGITS = {"thumb": ("cmc", "mcp", "ip", "tip")} | dict.fromkeys(
    ("index", "middle", "ring", "little"), ("mcp", "pip", "dip", "tip")
)
BODY_JOINTS = ("shoulder", "elbow", "other_shoulder", "other_hand", "nose", "head", "hips")
JOINTS = (
    *BODY_JOINTS,
    "wrist",
    *(f"{digit}_{joint}" for digit, joints in _DIGITS.items() for joint in joints),
)
VIEWS = ("ipsilateral", "top")
VIEW_POINTS = len(JOINTS) + 2  # the body's joints and its own wrist, the hand's joints, and the object


def frames(duration_s: float) -> int:
    return round(duration_s * RATE_HZ)


MOST_FRAMES = frames(TRIAL_LIMIT_S) + 1


class _Column:
    widths: ClassVar[list[int]] = []
    smoothing: ClassVar[list[bool]] = []
    indices: ClassVar[dict[str, int | slice]] = {}

    def __init__(self, width: int = 1, smoothed: bool = False) -> None:
        start = sum(self.widths)
        self.index: int | slice = start if width == 1 else slice(start, start + width)
        self.widths.append(width)
        self.smoothing.extend([smoothed] * width)

    def __set_name__(self, owner: type, name: str) -> None:
        self.indices[name] = self.index

    def __get__(self, motion: "Motion", _: object) -> Floats:
        return motion.values[..., self.index]

    def __set__(self, motion: "Motion", value: Any) -> None:
        motion.values[..., self.index] = value


@dataclass
class Motion:
    """One frame, or a run of frames at 30 Hz. Vectors are forward, outward, up. Flags are 0 or 1."""

    values: Floats

    body_seen = _Column()
    arm_seen = _Column()  # the tested hand, or at least its wrist
    hand_seen = _Column()  # its fingers
    depth_known = _Column()  # the hand was placed by two views or more
    palm_m = _Column(3, smoothed=True)  # from where it rested at the start
    palm_height_sigma_m = _Column()
    other_hand_rise_m = _Column(smoothed=True)
    aperture_m = _Column(smoothed=True)  # thumb tip to index tip
    trunk_travel_m = _Column(smoothed=True)  # of the shoulders' midpoint
    trunk_sigma_m = _Column()
    head_drop_m = _Column(smoothed=True)  # relative to the shoulders
    standing = _Column()
    body_depth_known = _Column()  # the shoulders and elbow were placed by two views or more
    flat_joints_m = _Column(3 * len(JOINTS), smoothed=True)
    joint_sigma_m = _Column(len(JOINTS))

    target_gap_m = _Column(smoothed=True)  # from the hand, or the object in it, to its site on the head
    target_sigma_m = _Column()

    object_known = _Column()  # something that could be the object has been found
    object_confirmed = _Column()
    object_seen = _Column()
    object_at_home = _Column()
    object_m = _Column(3, smoothed=True)  # from where it stood; the last known value while it is hidden
    object_height_sigma_m = _Column()
    object_gap_m = _Column(smoothed=True)  # from the grip to the object
    thumb_nearer_m = _Column(smoothed=True)  # how much nearer to the object the thumb is than the palm
    grasp_seen = _Column()
    grasp_logits = _Column(4)  # see objects.grasp

    # Trials stored without these read them as zero, and the grip as the palm.
    grip_m = _Column(3, smoothed=True)  # between the thumb and the fingers, from where the palm rested
    object_home_m = _Column(3)  # from there too
    object_tilt_deg = _Column(smoothed=True)
    object_size_m = _Column()  # its greatest extent, as measured; 0 if it was not
    other_sidedness = _Column()  # with no body to say so: up to 1 if the hand looks like the untested one
    flat_view_points_m = _Column(2 * VIEW_POINTS * len(VIEWS))  # see view_points
    flat_view_parts_seen = _Column(3 * len(VIEWS))  # in each view: the body, the hand and the object

    @property
    def view_points_m(self) -> Floats:
        return self.flat_view_points_m.reshape(*self.values.shape[:-1], len(VIEWS), VIEW_POINTS, 2)

    @property
    def joints_m(self) -> Floats:
        return self.flat_joints_m.reshape(*self.values.shape[:-1], len(JOINTS), 3)

    @staticmethod
    def blank(*shape: int) -> "Motion":
        return Motion(np.zeros((*shape, sum(_Column.widths))))

    @staticmethod
    def from_columns(columns: Mapping[str, Sequence[float]]) -> "Motion":
        motion = Motion.blank(len(columns["body_seen"]))
        for name, index in _Column.indices.items():
            if name in columns:
                motion.values[:, index] = np.reshape(columns[name], motion.values[:, index].shape)
        if "grip_m" not in columns:  # 0.1.0 did not store it, and only its movement is read
            motion.grip_m = motion.palm_m
        return motion

    def columns(self) -> dict[str, list[float]]:
        """By name, each flattened frame by frame."""
        return {name: self.values[:, index].ravel().tolist() for name, index in _Column.indices.items()}

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, span: slice) -> "Motion":
        return Motion(self.values[span])


SMOOTHED = np.array(_Column.smoothing)


def column_indices(*names: str) -> Ints:
    """Of columns that are one value wide."""
    return np.array([_Column.indices[name] for name in names])
