"""How each item is laid out, in a therapist's words. The distances are second-hand: see docs/scoring.md."""

from aratlive.models.protocol.items import Item, Target

_BY_KIND = {
    "block": (
        "Block on the table, between the midline and the tested shoulder. Lift it onto the shelf and let go."
    ),
    "ball": (
        "Ball in a lid on the table, between the midline and the tested shoulder. Lift it to the lid on "
        "the shelf."
    ),
    "stone": "Stone on its long edge, between the midline and the tested shoulder. Lift it to the shelf, "
    "held against the side of the index finger.",
    "glass": "Two glasses either side of the midline, 10 cm in, with 118 ml of water in the tested side's. "
    "Pour it into the other.",
    "tube": "Tube on the near peg, 8 cm in. Move it to the peg 30 cm further on.",
    "washer": "Washer in a lid, 5 cm in. Put it over the bolt 30 cm further on.",
}


def set_up(item: Item) -> str:
    if item.finger:
        return (
            f"{item.object_kind.title()} in a lid, 5 cm in. Lift it to the lid on the shelf, "
            f"between the thumb and the {item.finger.name.lower()} finger."
        )
    if item.has_object:
        return _BY_KIND[item.object_kind]
    place = "to the mouth" if item.target is Target.MOUTH else f"on the {item.target.value}"
    return f"Hands in the lap, head upright. Put the palm {place}."
