"""A whole test of one arm: Lyle's skip rules, and totals."""

from collections.abc import Mapping

from aratlive.models.arat.elements import SUBSCALES
from aratlive.models.arat.items import ITEMS

ITEMS_OF = {subscale: [item.name for item in ITEMS if item.subscale == subscale] for subscale in SUBSCALES}
# Points. The first is for chronic stroke; the others are for the first month, by arm.
IMPORTANT_CHANGE = {"chronic": 5.7, "early, dominant arm": 12.0, "early, other arm": 17.0}


def skip_score(subscale: str, performed: Mapping[str, int]) -> int | None:
    """What the subscale's remaining items may be given, from the confirmed scores of those performed."""
    hardest, easiest = (performed.get(item) for item in ITEMS_OF[subscale][:2])
    if hardest == 3:
        return 3
    return 0 if (hardest == 0 if subscale == "gross" else hardest is not None and easiest == 0) else None


def totals(scores: Mapping[str, int]) -> dict[str, tuple[int, int]]:
    """The lowest and highest that each subscale, and the total, can still be."""
    groups = ITEMS_OF | {"total": [item.name for item in ITEMS]}
    return {
        name: (sum(scores.get(item, 0) for item in items), sum(scores.get(item, 3) for item in items))
        for name, items in groups.items()
    }
