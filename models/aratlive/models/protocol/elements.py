"""The twelve movement-quality elements."""

from enum import IntEnum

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
