"""The twelve movement-quality elements, and the phases in which each is judged."""

from enum import IntEnum

import numpy as np

from aratlive.models.arrays import Mask
from aratlive.models.protocol.items import Item, Phase

SCORED_PHASES = (Phase.IP, Phase.T, Phase.MTR, Phase.PR)
SUBSCALES = ("grasp", "grip", "pinch", "gross")

Element = IntEnum("Element", "SEAFR TS ROME FPS WPAT HA DP SA SAT DPO FPO DMR", start=0)

TITLES = {
    Element.SEAFR: "shoulder hike or abduction",
    Element.TS: "trunk stability",
    Element.ROME: "elbow extension",
    Element.FPS: "forearm rotation",
    Element.WPAT: "wrist position",
    Element.HA: "hand opening",
    Element.DP: "finger placement",
    Element.SA: "smoothness of the reach",
    Element.SAT: "smoothness of the transport",
    Element.DPO: "hold on the object",
    Element.FPO: "final placement",
    Element.DMR: "release",
}
_WITH_OBJECT = {
    Phase.IP: (Element.SEAFR, Element.TS, Element.ROME, Element.FPS),
    Phase.T: (Element.WPAT, Element.HA, Element.DP, Element.SA),
    Phase.MTR: (Element.SAT, Element.FPS, Element.TS, Element.DPO),
    Phase.PR: (Element.FPO, Element.DMR, Element.TS, Element.FPS),
}
_GROSS = {
    Phase.MTR: (Element.SEAFR, Element.SAT, Element.TS),
    Phase.PR: (Element.FPO, Element.TS, Element.FPS),
}
# Subscales x phases x elements.
JUDGED: Mask = np.array(
    [
        [[element in table.get(phase, ()) for element in Element] for phase in SCORED_PHASES]
        for table in (_WITH_OBJECT, _WITH_OBJECT, _WITH_OBJECT, _GROSS)
    ]
)


def elements_of(item: Item, phase: Phase) -> tuple[Element, ...]:
    return (_WITH_OBJECT if item.has_object else _GROSS).get(phase, ())


def phase_title(phase: Phase, subscale: str) -> str:
    """In a clinician's words."""
    if phase is Phase.PR and subscale == "gross":
        return "touch"
    return {Phase.IP: "reach", Phase.T: "grasp", Phase.MTR: "transport", Phase.PR: "release"}[phase]
