"""The cases, from the tables and READMEs that come with the footage. Real footage is model-labelled."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from aratlive.edge_client.sources.recording import Recording
from aratlive.edge_client.sources.source import SideName
from benchmarks.real_footage.case import LIFT_OFF, PUT_DOWN, Case, Expected, Group
from benchmarks.real_footage.sources import excerpt, forward_then_reversed, with_json_calibration

DATA = Path(__file__).resolve().parents[3] / "shared/data"
VIDEO, MISHAPS = DATA / "video", DATA / "mishaps"
HELD_OUT_SCENES = ("corsmal", "hudor", "v2s")

_OBJECT_ITEM = "block-5cm"
_NEVER_LIFTED = {LIFT_OFF: None, PUT_DOWN: None}
_NOT_BEGUN, _UNFINISHED, _FINISHED = (0,), (1,), (2, 3)
# The whole attempts, as objects/README.md defines them.
_EARLIEST_LIFT_OFF_S, _SHORTEST_ATTEMPT_S = 1.0, 2.0
_AFTER_LIFT_OFF_S, _BEFORE_LIFT_OFF_S = 1.0, 0.5


def all_cases() -> list[Case]:
    return [
        *object_clips(),
        *whole_attempts(),
        can_to_shelf(),
        *seated_cup(),
        *seated_pour(),
        left_bottle(),
        *gross_with_3d(),
        *hand_to_face(),
        *nothing_to_score(),
        *rendered_mishaps(),
    ]


def object_clips() -> Iterator[Case]:
    for row in _read_table(VIDEO / "objects/clips.tsv"):
        video = VIDEO / "objects" / row["file"]
        # No clip has a shelf, so an object that was placed has still not finished the item.
        scores = _UNFINISHED if row["outcome"] in ("lifted", "placed") else _NOT_BEGUN
        events_s = {event: float(row[event]) if row[event] else None for event in (LIFT_OFF, PUT_DOWN)}
        yield Case(
            Group.OBJECT_CLIPS,
            video.stem,
            _OBJECT_ITEM,
            _side(row),
            partial(Recording, video),
            Expected(scores, events_s=events_s),
            row["scene"],
        )


def whole_attempts() -> Iterator[Case]:
    """Each is the start of a clip and then the same frames in reverse, so that it ends as it began."""
    for clip in object_clips():
        lift_off_s = clip.expected.events_s[LIFT_OFF]
        if lift_off_s is None or lift_off_s < _EARLIEST_LIFT_OFF_S:
            continue
        there_and_back = Expected(_UNFINISHED, events_s={LIFT_OFF: lift_off_s})
        touch_only = Expected(_NOT_BEGUN, events_s=_NEVER_LIFTED)
        for kind, turn_s, expected in (
            ("there-and-back", lift_off_s + _AFTER_LIFT_OFF_S, there_and_back),
            ("touch-only", lift_off_s - _BEFORE_LIFT_OFF_S, touch_only),
        ):
            if 2 * turn_s >= _SHORTEST_ATTEMPT_S:
                yield Case(
                    Group.WHOLE_ATTEMPTS,
                    f"{clip.label}-{kind}",
                    clip.item,
                    clip.side,
                    partial(forward_then_reversed, VIDEO / "objects" / f"{clip.label}.mp4", turn_s),
                    expected,
                    clip.scene,
                )


def can_to_shelf() -> Case:
    expected = Expected(_FINISHED, questions_are_right=True, events_s={LIFT_OFF: 2.1, PUT_DOWN: 3.8})
    return _video_case(Group.CAN_TO_SHELF, "can-to-shelf/can_to_shelf.mp4", "block-7.5cm", expected)


def seated_cup() -> Iterator[Case]:
    folder, item = "corsmal-seated-cup-NONCOMMERCIAL", "block-7.5cm"
    expected = Expected(_UNFINISHED, events_s={LIFT_OFF: 50 / 30, PUT_DOWN: None})
    for view in ("c1", "c2"):
        yield _video_case(Group.SEATED_CUP, f"{folder}/{view}.mp4", item, expected)
    both_views = partial(with_json_calibration, VIDEO / folder)
    yield Case(Group.SEATED_CUP, f"both-{item}", item, "right", both_views, expected)


def seated_pour() -> Iterator[Case]:
    """The jug is already held in the first frame, so its lift-off has no label."""
    expected = Expected(_FINISHED, events_s={PUT_DOWN: 4.5})
    for view in ("c1", "c2", "c3"):
        video = f"corsmal-seated-pour-NONCOMMERCIAL/pour_{view}.mp4"
        yield _video_case(Group.SEATED_POUR, video, "pour", expected)


def left_bottle() -> Case:
    """The video's first lift. The later ones are among the object clips. Which hand it is, is a guess."""
    rate_hz, first_frame, last_frame = 29.83, 140, 440
    events_s = {LIFT_OFF: (198 - first_frame) / rate_hz, PUT_DOWN: (368 - first_frame) / rate_hz}
    video = VIDEO / "bottles-hand-only/bottles.mp4"
    return Case(
        Group.BOTTLES,
        "left-bottle",
        _OBJECT_ITEM,
        "right",
        partial(excerpt, video, first_frame / rate_hz, last_frame / rate_hz),
        Expected(_UNFINISHED, events_s=events_s),
    )


def gross_with_3d() -> Iterator[Case]:
    for row in _read_table(VIDEO / "gross-with-3d/cases.tsv"):
        yield Case(
            Group.GROSS,
            f"{row['clip']}-{row['item']}-{row['side']}",
            row["item"],
            _side(row),
            partial(Recording, VIDEO / "gross-with-3d" / row["clip"]),
            Expected(_allowed_scores(row)),
        )


def hand_to_face() -> Iterator[Case]:
    # "sister" touches the chin and jaw, which a rater might or might not take for the mouth.
    to_mouth = {
        "hand-to-face-upper-body/eat.mkv": _FINISHED,
        "hand-to-face-upper-body/brother.mkv": _UNFINISHED,
        "hand-to-face-upper-body/hungry.mkv": _UNFINISHED,
        "hand-to-face-upper-body/learn.mkv": _UNFINISHED,
        "hand-to-face-upper-body/yes.mkv": _UNFINISHED,
        "hand-to-face-portrait/finger_to_lips.avi": _FINISHED,
        "hand-to-face-portrait/both_hands_to_eyes.avi": _UNFINISHED,
        "hand-to-face-portrait/throw.avi": _UNFINISHED,
    }
    for video, scores in to_mouth.items():
        yield _video_case(Group.HAND_TO_FACE, video, "hand-to-mouth", Expected(scores))
    # No sign ends on top of the head or behind it. For those items, gross-with-3d has the portraits.
    for sign in ("brother", "eat", "hungry", "learn", "sister", "yes"):
        for item in ("hand-on-head", "hand-behind-head"):
            video = f"hand-to-face-upper-body/{sign}.mkv"
            yield _video_case(Group.HAND_TO_FACE, video, item, Expected(_UNFINISHED))


def nothing_to_score() -> Iterator[Case]:
    deferral = Expected(deferral_is_right=True)
    no_lift = Expected(deferral_is_right=True, events_s=_NEVER_LIFTED)
    at_lips = "hand-already-at-mouth/already_at_lips.mp4"
    yield _video_case(Group.ALREADY_AT_MOUTH, at_lips, "hand-to-mouth", deferral)
    for video in ("no-task/two_people_idle.gif", "no-task/empty_room_and_visitors.mp4"):
        yield _video_case(Group.NO_TASK, video, "hand-to-mouth", deferral)
        yield _video_case(Group.NO_TASK, video, _OBJECT_ITEM, no_lift)


def rendered_mishaps() -> Iterator[Case]:
    for row in _read_table(MISHAPS / "cases.tsv"):
        if row["group"] != "picture":
            continue
        allowed = row["allowed"].split()
        expected = Expected(
            _allowed_scores(row),
            deferral_is_right="deferred" in allowed,
            error_is_right="error" in allowed,
            must_name=row["names"],
            clean_score=int(row["clean_score"]),
        )
        recording = partial(Recording, MISHAPS / row["case"])
        yield Case(Group.RENDERED_MISHAPS, row["case"], row["item"], _side(row), recording, expected)


def _video_case(group: Group, video: str, item: str, expected: Expected) -> Case:
    path = VIDEO / video
    return Case(group, f"{path.stem}-{item}", item, "right", partial(Recording, path), expected)


def _read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def _side(row: dict[str, str]) -> SideName:
    sides: dict[str, SideName] = {"left": "left", "right": "right"}
    return sides[row["side"]]


def _allowed_scores(row: dict[str, str]) -> tuple[int, ...]:
    return tuple(int(word) for word in row["allowed"].split() if word.isdecimal())
