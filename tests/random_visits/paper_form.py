"""The ARAT's paper form, written without the product's code. A form maps (arm, item) to what is in that box:
a score, "not tested", or "3 by skip"."""

ARMS = ("left", "right")
SUBSCALES = {
    "grasp": ["block-10cm", "block-2.5cm", "block-5cm", "block-7.5cm", "ball", "stone"],
    "grip": ["pour", "tube-2.25cm", "tube-1cm", "washer"],
    "pinch": [
        "bearing-ring",
        "marble-index",
        "bearing-middle",
        "bearing-index",
        "marble-ring",
        "marble-middle",
    ],
    "gross": ["hand-behind-head", "hand-on-head", "hand-to-mouth"],
}
ITEMS = [item for items in SUBSCALES.values() for item in items]
NOT_TESTED = "not tested"


def subscale_of(item):
    return next(name for name, items in SUBSCALES.items() if item in items)


def is_credit(value):
    return str(value).endswith("by skip")


def credit(form, arm, subscale):
    """What Lyle's rules let the rest of a subscale be given, or None."""
    first, second = (form.get((arm, item)) for item in SUBSCALES[subscale][:2])
    if first == 3:
        return "3 by skip"
    if subscale == "gross":
        return "0 by skip" if first == 0 else None
    return "0 by skip" if first in (0, 1, 2) and second == 0 else None


def write(form, box, value):
    """None rubs the box out. Credits that the rules no longer allow are rubbed out too."""
    form = {b: v for b, v in (form | {box: value}).items() if v is not None}
    return {b: v for b, v in form.items() if not is_credit(v) or v == credit(form, b[0], subscale_of(b[1]))}


def skip(form, arm, subscale):
    assert credit(form, arm, subscale), "the rules allow no such skip"
    return {(arm, item): credit(form, arm, subscale) for item in SUBSCALES[subscale]} | form


def unskip(form, arm, subscale):
    boxes = [(arm, item) for item in SUBSCALES[subscale]]
    return {box: value for box, value in form.items() if not (box in boxes and is_credit(value))}


def fill_in(form):
    return {(arm, item): NOT_TESTED for arm, _ in form for item in ITEMS} | form


def amend(form, box, value, lapsed):
    """`lapsed` holds the credits that earlier amendments took, and is brought up to date."""
    after = fill_in(write(form, box, value))
    arm, subscale = box[0], subscale_of(box[1])
    for other in ((arm, item) for item in SUBSCALES[subscale]):
        allowed = credit(after, arm, subscale)
        is_new = allowed != credit(form, arm, subscale)
        if is_new and allowed and lapsed.get(other) == allowed and after[other] == NOT_TESTED:
            after[other] = allowed
        if form.get(other) != after[other]:
            lapsed[other] = form.get(other) if after[other] == NOT_TESTED else None
    return after


def totals(form):
    def total(arm, items):
        values = [form.get((arm, item), NOT_TESTED) for item in items]
        points = sum(int(str(value)[0]) for value in values if value != NOT_TESTED)
        unknown = values.count(NOT_TESTED)
        return f"{points} to {points + 3 * unknown}" if unknown else str(points)

    groups = SUBSCALES | {"total": ITEMS}
    return {
        arm: {name: total(arm, items) for name, items in groups.items()} for arm in {arm for arm, _ in form}
    }


def check_credits(form):
    assert all(v == credit(form, arm, subscale_of(item)) for (arm, item), v in form.items() if is_credit(v))
