"""What the detectors get wrong. A bundle holds these figures, which `make bundle` fits on renders."""

from pydantic import BaseModel

from aratlive.models.protocol.definitions import Site
from aratlive.models.protocol.items import Item


class Correction(BaseModel):
    """From a measure as it was read, to its true value and that value's sigma."""

    gain: float = 1.0
    offset: float = 0.0
    per_rise: float = 0.0  # added for each metre that the hand has risen
    sigma_scale: float = 1.0  # to the usual error, by which the rules judge
    reported_scale: float = 1.0  # and from that to a sigma that also covers the rare large errors


class HeadSite(BaseModel):
    offset_m: tuple[float, float, float]  # from between the ears to a hand that lies there
    sigma_m: float  # of the hand's gap from it


class DetectorErrors(BaseModel):
    offset_sigma_m: list[float]  # by landmark: the part of the error that is fixed in a view
    sigma_m: list[float]  # by landmark: the part that changes from look to look
    depth_sigma_m: list[float]  # by depth pair
    joint_offsets_m: dict[str, list[list[float]]] = {}  # by joint: see joint_centres
    head_sites: dict[Site, HeadSite]  # those on the scalp, where the body network has no landmark
    corrections: dict[str, dict[str, Correction]] = {}  # by kind of item, and then by measure

    def corrections_for(self, item: Item) -> dict[str, Correction]:
        return self.corrections.get(kind_of(item), {})


def kind_of(item: Item) -> str:
    """The detectors err in one way at the table, and in another where the arm is over the head."""
    return "object" if item.has_object else "empty_hand"
