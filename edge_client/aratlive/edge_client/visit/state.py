"""All that a room knows of a visit: the server's copy, the changes that wait, and where the therapist is."""

import time
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import ConfigDict, with_config

from aratlive.edge_client.messages import was_observable
from aratlive.edge_client.visit.changes import (
    Author,
    Change,
    Edit,
    SetEntry,
    SetNote,
    edited,
    is_needless,
    replaces_only_what_was_seen,
    subject,
)
from aratlive.edge_client.visit.wire import sheet_of
from aratlive.models.errors import InputError
from aratlive.models.protocol.items import ITEMS
from aratlive.models.protocol.visit import Place, Sheet, change_words, entry_changes, entry_words
from aratlive.models.protocol.vocabulary import Side
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb

_KEPT_NEWS = 12


@dataclass
class Attempt:
    trial_id: str
    place: Place
    status: Literal["capturing", "waiting", "scored", "failed"]
    result: bytes = b""  # the parts of an Assessment that the run page shows
    problem: str = ""
    is_cancelled: bool = False
    is_answered: bool = False  # its item has been given an entry since
    scored_by_eye: Author | None = None  # who did that while its result was still to come

    @property
    def assessment(self) -> pb.Assessment:
        return pb.Assessment.FromString(self.result)

    @property
    def is_interrupted(self) -> bool:
        return any(reason.code == pb.REASON_INTERRUPTED for reason in self.assessment.reasons)

    @property
    def stands(self) -> bool:
        return not (self.is_cancelled or self.status == "failed" or self.is_interrupted)

    @property
    def was_seen(self) -> bool:
        """A trial that could not be seen says nothing about a score given by eye."""
        return self.status == "scored" and was_observable(self.assessment)


@dataclass(frozen=True)
class Conflict:
    """A change that was not stored. It is kept until somebody decides."""

    change: Change
    refusal: str = ""  # the server's words, unless the cause is another change


@with_config(ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))
@dataclass
class VisitState:
    id: str
    patient_code: str
    video_consent: bool
    pinned_bundle: str
    created_us: int
    side: Side
    item: str | None  # None once every item of the arm has an entry
    format_version: Literal[1] = 1
    stored: bytes = b""  # the Visit as the server last gave it; empty until the server has it
    changes: list[Change] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    offered_skip: str | None = None  # a subscale
    skips_taken: list[tuple[Side, str]] = field(default_factory=list)  # in order
    is_worked_on: bool = False  # here, and not merely looked at
    is_removed: bool = False
    # It rises with whatever alters the meaning of a key. Beginning at the time, it is never used twice.
    version: int = field(default_factory=lambda: time.time_ns() // 1000)
    news: list[tuple[int, str]] = field(default_factory=list)  # what made each recent version

    @staticmethod
    def of(visit: rpb.Visit) -> "VisitState":
        return VisitState(
            id=visit.id,
            patient_code=visit.patient.code,
            video_consent=visit.video_consent,
            pinned_bundle=visit.pinned_bundle,
            created_us=visit.created.ToMicroseconds(),
            side=Side.RIGHT,
            item=None,
            stored=visit.SerializeToString(),
        )

    @property
    def visit(self) -> rpb.Visit:
        return rpb.Visit.FromString(self.stored)

    @property
    def is_signed(self) -> bool:
        return self.visit.HasField("signature")

    @property
    def sheet(self) -> Sheet:
        sheet = sheet_of(self.visit)
        for change in self.changes:
            sheet = edited(sheet, change.edit)
        return sheet

    @property
    def note(self) -> str:
        notes = [change.edit.note for change in self.changes if isinstance(change.edit, SetNote)]
        return notes[-1] if notes else self.visit.note

    @property
    def place(self) -> Place | None:
        return Place(self.side, self.item) if self.item else None

    @property
    def recording(self) -> Attempt | None:
        return next((a for a in self.attempts if a.status == "capturing" and not a.is_cancelled), None)

    @property
    def is_empty(self) -> bool:
        return not (self.sheet or self.note or self.attempts or self.conflicts)

    @property
    def has_mail(self) -> bool:
        """Something that the server has yet to be told, trials aside."""
        return bool(self.changes) or self.is_removed or not self.stored

    @property
    def is_unsettled(self) -> bool:
        awaits_results = any(attempt.status in ("capturing", "waiting") for attempt in self.attempts)
        return self.has_mail or awaits_results or bool(self.conflicts)

    @property
    def is_kept(self) -> bool:
        """On this machine's disk. Otherwise the server has all of it."""
        return self.is_unsettled or (self.is_worked_on and not self.is_signed)

    def attempts_at(self, place: Place) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.place == place]

    def standing_attempt(self, place: Place) -> Attempt | None:
        """One that was cancelled or cut off does not hide the one before."""
        return next((attempt for attempt in reversed(self.attempts_at(place)) if attempt.stands), None)

    def attempt(self, trial_id: str) -> Attempt | None:
        return next((attempt for attempt in self.attempts if attempt.trial_id == trial_id), None)

    def next_item(self, after: str | None = None) -> str | None:
        """The arm's next without an entry, going round. Those that wait for the server come last."""
        names, sheet = [item.name for item in ITEMS], self.sheet
        first = names.index(after) + 1 if after else 0
        to_do = [name for name in names[first:] + names[:first] if Place(self.side, name) not in sheet]
        return min(to_do, key=lambda name: self.is_waiting(Place(self.side, name)), default=None)

    def is_waiting(self, place: Place) -> bool:
        attempt = self.standing_attempt(place)
        return attempt is not None and attempt.status == "waiting"

    def can_go_on(self, side: Side) -> bool:
        """Whether the arm has an item that neither has an entry nor waits for the server."""
        sheet, places = self.sheet, (Place(side, item.name) for item in ITEMS)
        return any(place not in sheet and not self.is_waiting(place) for place in places)

    def announce(self, words: str) -> None:
        self.version += 1
        self.news = [*self.news, (self.version, words)][-_KEPT_NEWS:]

    def refuse_if_stale(self, seen_version: int) -> None:
        if seen_version != self.version:
            news = "".join(f" {words}." for version, words in self.news if version > seen_version)
            raise InputError(f"The visit had changed since this page showed it, so nothing was done.{news}")

    def queue(self, edit: Edit, author: Author) -> None:
        before = self.sheet
        effect = entry_changes(before, edited(before, edit))
        self.conflicts = [one for one in self.conflicts if subject(one.change.edit) != subject(edit)]
        if effect or isinstance(edit, SetNote):
            self.changes.append(Change(edit, author, effect))
        self._note_new_scores(before)

    def _note_new_scores(self, before: Sheet) -> None:
        news = [c for c in entry_changes(before, self.sheet) if entry_words(c.before) != entry_words(c.after)]
        for change in news:
            self.mark_answered(change.place)
        if news:
            self.announce("; ".join(map(change_words, news)))

    def mark_answered(self, place: Place) -> None:
        for attempt in self.attempts_at(place):
            attempt.scored_by_eye = None
            attempt.is_answered = attempt.status != "capturing"

    def adopt(self, visit: rpb.Visit, sent: Change | None = None, refusal: str = "") -> None:
        """Takes the server's copy, which holds `sent` unless there is a `refusal`. A waiting change goes on
        waiting only if it would replace nothing that its author did not see."""
        shown, was_signed = self.sheet, self.is_signed
        self.stored, self.created_us = visit.SerializeToString(), visit.created.ToMicroseconds()
        self.patient_code, self.video_consent = visit.patient.code, visit.video_consent
        waiting, self.changes = [change for change in self.changes if change != sent], []
        if sent and refusal:
            self._set_aside(sent, refusal)
        sheet, note = sheet_of(visit), visit.note
        # Where another's entry stands in place of ours. Even if they are alike, ours was the one on screen.
        theirs: set[Place] = set()
        for change in waiting:
            places = {part.place for part in change.seen_effect}
            if not (self.is_signed or places & theirs) and replaces_only_what_was_seen(change, sheet, note):
                self.changes.append(change)
                sheet = edited(sheet, change.edit)
                note = change.edit.note if isinstance(change.edit, SetNote) else note
            else:
                self._set_aside(change)
                theirs |= places & sheet.keys()
        self.conflicts = [c for c in self.conflicts if not is_needless(c.change.edit, sheet, note)]
        self._note_new_scores(shown)
        if self.is_signed and not was_signed:
            self.announce(f"{visit.signature.rater} signed it")

    def _set_aside(self, change: Change, refusal: str = "") -> None:
        if not (isinstance(change.edit, SetEntry) and change.edit.is_link):
            others = [one for one in self.conflicts if subject(one.change.edit) != subject(change.edit)]
            self.conflicts = [*others, Conflict(change, refusal)]

    def take_result(self, trial_id: str, place: Place, result: pb.Assessment) -> None:
        """Of one of this room's attempts, or of a trial that was captured elsewhere."""
        entry = self.sheet.get(place)
        if (attempt := self.attempt(trial_id)) is None:
            attempt = Attempt(trial_id, place, "waiting", is_answered=entry is not None)
            self.attempts.append(attempt)
        attempt.status, attempt.problem = "scored", ""
        attempt.result = pb.Assessment(
            task=result.task,
            phases=result.phases,
            reasons=result.reasons,
            questions=result.questions,
            gates=result.gates,
            plausible_scores=result.plausible_scores,
        ).SerializeToString()
        author, attempt.scored_by_eye = attempt.scored_by_eye, None
        if author and entry and attempt.stands and attempt.was_seen and not self.is_signed:
            link = SetEntry(place, replace(entry, trial_id=trial_id), is_link=True)
            self.changes.append(Change(link, author, entry_changes(self.sheet, edited(self.sheet, link))))
