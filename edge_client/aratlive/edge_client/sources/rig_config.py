"""`rig.toml`: which camera is which."""

import re
import sys
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from aratlive.edge_client.toml_file import read_toml, validated
from aratlive.models.errors import InputError

RIG_FILE = Path("rig.toml")


class RigCamera(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    device: str = Field(min_length=1, repr=False)
    place: Literal["left", "right", "top", "front"] | None = None  # the patient's own left and right
    size: tuple[int, int] | None = None
    mirrored: bool = False

    @field_validator("place", mode="before")
    @classmethod
    def _any_case(cls, place: object) -> object:
        return place.strip().lower() if isinstance(place, str) else place


class Rig(BaseModel):
    model_config = ConfigDict(extra="forbid")

    cameras: dict[str, RigCamera] = Field(min_length=1, max_length=6)
    calibration: Path | None = None
    landmarks_only: bool = False
    encode_h264: bool = False

    def view(self, name: str, side: str) -> str:
        """What a camera is to the tested arm."""
        place = self.cameras[name].place or name.casefold()
        if place in ("left", "right"):
            return "ipsilateral" if place == side else "contralateral"
        return place


def load_rig(path: Path | None) -> Rig:
    if path is None and not RIG_FILE.exists():
        return Rig(cameras={"cam_0": RigCamera(device="0")})
    path = path or RIG_FILE
    rig = validated(Rig, read_toml(path), f"{path},")
    if len({name.casefold() for name in rig.cameras}) < len(rig.cameras):
        raise InputError(f"{path} has two cameras with the same name.")
    if len({camera.device for camera in rig.cameras.values()}) < len(rig.cameras):
        raise InputError(f"{path} gives two cameras the same device.")
    numbered = [
        name for name, camera in rig.cameras.items() if re.fullmatch(r"(/dev/video)?\d+", camera.device)
    ]
    if numbered and len(rig.cameras) > 1 and sys.platform == "linux":
        stable = (
            "\n  ".join(sorted(map(str, Path("/dev/v4l").glob("by-*/*index0")))) or "(none is plugged in)"
        )
        raise InputError(
            f"{path} names camera {numbered[0]!r} by a number, and numbers swap at a reboot. Use "
            f"one of:\n  {stable}"
        )
    return rig.model_copy(update={"calibration": path.parent / rig.calibration}) if rig.calibration else rig
