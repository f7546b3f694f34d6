"""A visit as the pages show it. They keep nothing of their own."""

from datetime import UTC, datetime
from typing import Any

from aratlive.edge_client.visit.actions import credited_subscales
from aratlive.edge_client.visit.changes import SetEntry, SetNote
from aratlive.edge_client.visit.stages import total_words
from aratlive.edge_client.visit.state import Attempt, Conflict, VisitState
from aratlive.edge_client.visit.wire import changes_of
from aratlive.edge_client.visit.wording import deficits
from aratlive.models.protocol.visit import (
    PLACES,
    Kind,
    Place,
    Sheet,
    allowed_skips,
    change_words,
    entry_words,
    open_places,
    place_words,
    sheet_totals,
)
from aratlive.models.protocol.vocabulary import Side
from aratlive.v1 import records_pb2 as rpb


def totals_of(sheet: Sheet) -> dict[str, dict[str, str]]:
    return {
        side.value: {name: total_words(*bounds) for name, bounds in totals.items()}
        for side, totals in sheet_totals(sheet).items()
    }


def iso_time(time_us: int) -> str:
    return datetime.fromtimestamp(time_us / 1e6, UTC).isoformat()


def _cell(state: VisitState, sheet: Sheet, place: Place) -> dict[str, Any]:
    if entry := sheet.get(place):
        is_by_hand = entry.kind is Kind.PERFORMED and not entry.trial_id
        words = f"{entry_words(entry)} by hand" if is_by_hand else entry_words(entry)
        return {"words": words, "is_entered": True, "trial_id": entry.trial_id}
    attempt = state.standing_attempt(place)
    progress = {"capturing": "recording", "waiting": "recorded", "scored": "to confirm"}
    return {"words": progress[attempt.status] if attempt else "", "is_entered": False, "trial_id": ""}


def _conflict(state: VisitState, conflict: Conflict) -> dict[str, Any]:
    edit = conflict.change.edit
    if isinstance(edit, SetEntry):
        ours = f"{place_words(edit.place)}: {entry_words(edit.entry)}"
        theirs = f"It was changed elsewhere, and stands at {entry_words(state.sheet.get(edit.place))}."
    elif isinstance(edit, SetNote):
        ours, theirs = f"The note “{edit.note}”", "It was changed elsewhere."
    else:
        ours = f"{'The' if edit.is_taken else 'Undoing the'} skip of {edit.subscale}, {edit.side.value} arm"
        theirs = "Its items were changed elsewhere."
    cause = "The visit was signed first. An amendment can change it." if state.is_signed else theirs
    return {
        "id": conflict.change.id,
        "words": f"Not saved: {ours}. {conflict.refusal or cause}",
        "can_insist": not (state.is_signed or conflict.refusal),
    }


def _signature(signature: rpb.Signature) -> dict[str, Any]:
    changes = [change_words(change) for change in changes_of(signature)]
    if signature.HasField("earlier_note"):
        changes.append("The note was changed")
    return {
        "rater": signature.rater,
        "time": signature.time.ToJsonString(),
        "reason": signature.reason,
        "changes": changes,
    }


def _trial(attempt: Attempt) -> dict[str, Any]:
    task = attempt.assessment.task
    if attempt.status != "scored":
        outcome = "could not be scored" if attempt.status == "failed" else "waits for the server"
    elif not attempt.stands:
        outcome = "cancelled or cut off"
    else:
        outcome = f"the machine proposed {task.score}" if task.HasField("score") else "deferred"
    return {
        "id": attempt.trial_id,
        "title": place_words(attempt.place),
        "outcome": outcome,
        "is_stored": attempt.status == "scored",
    }


def visit_view(state: VisitState) -> dict[str, Any]:
    visit, sheet = state.visit, state.sheet
    counted = {entry.trial_id for entry in sheet.values()}
    return {
        "id": state.id,
        "version": state.version,
        "patient": {"id": visit.patient.id, "code": state.patient_code},
        "created": iso_time(state.created_us),
        "video_consent": state.video_consent,
        "side": state.side.value,
        "cells": {
            side.value: {place.item: _cell(state, sheet, place) for place in PLACES if place.side is side}
            for side in Side
        },
        "totals": totals_of(sheet),
        "note": state.note,
        "deficits": deficits(visit),
        "open_count": len(open_places(sheet)),
        "skippable": [skip.subscale for skip in allowed_skips(sheet) if skip.side is state.side],
        "skipped": credited_subscales(state),
        "conflicts": [_conflict(state, conflict) for conflict in state.conflicts],
        "uncounted": [_trial(attempt) for attempt in state.attempts if attempt.trial_id not in counted],
        "signature": _signature(visit.signature) if state.is_signed else None,
        "amendments": [_signature(amendment) for amendment in visit.amendments],
        "is_empty": state.is_empty,
        "is_delivered": not state.has_mail,
    }
