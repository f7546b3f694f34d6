"""The calls through which pages show and change a visit."""

import time
from dataclasses import asdict
from typing import Annotated, Any, Literal
from uuid import UUID

from flask import Blueprint, g, request
from pydantic import BaseModel, Field

from aratlive.edge_client.client import ServerError
from aratlive.edge_client.console.outbox import Outbox
from aratlive.edge_client.console.station import Station
from aratlive.edge_client.console.viewfinder import Scene, Viewfinder
from aratlive.edge_client.console.visit_view import iso_time, totals_of, visit_view
from aratlive.edge_client.messages import as_json
from aratlive.edge_client.toml_file import validated
from aratlive.edge_client.visit import actions, signing
from aratlive.edge_client.visit.changes import Author
from aratlive.edge_client.visit.courier import token_sha256
from aratlive.edge_client.visit.journal import Journal
from aratlive.edge_client.visit.stages import Room, stage_of
from aratlive.edge_client.visit.state import VisitState
from aratlive.models.errors import InputError
from aratlive.models.protocol.items import ITEMS, find_item
from aratlive.models.protocol.visit import Place, change_words, place_words
from aratlive.models.protocol.vocabulary import SUBSCALES, Side
from aratlive.models.text import NAME_CHARACTERS, clean_text
from aratlive.v1 import records_pb2 as rpb

Score = Annotated[int, Field(ge=0, le=3)]
_LISTED_VISITS = 25
_LIST_TIMEOUT_S = 3.0


class _Beginning(BaseModel):
    visit_id: UUID  # drawn by the form, so that sending it twice begins one visit
    code: str
    side: Side
    video_consent: bool


class _Action(BaseModel):
    name: Literal[
        "open", "next", "start", "end", "cancel", "give", "clear", "count", "skip", "decline", "undo",
        "mark_open", "note", "insist", "concede", "remove", "sign", "amend",
    ]  # fmt: skip
    seen: int  # the version that the page shows
    side: Side | None = None
    item: str | None = None
    subscale: Annotated[str, Field(pattern=f"^({'|'.join(SUBSCALES)})$")] | None = None
    score: Score | None = None  # None is "not tested"
    id: str = ""  # of a trial to count, or a change to insist on
    note: str = ""
    seen_note: str = ""
    seen_deficits: dict[str, str] = {}
    reason: str = ""

    @property
    def place(self) -> Place:
        if self.side is None or self.item is None:
            raise InputError("Choose the arm and the item.")
        return Place(self.side, find_item(self.item).name)


class _Listing(BaseModel):
    code: str = ""
    token: str = ""


def _author() -> Author:
    author = Author(
        clean_text(g.client.access.rater, "rater's name", NAME_CHARACTERS), token_sha256(g.client.access)
    )
    if not (author.name or author.token_sha256):
        raise InputError("Enter your name first, on the Visits page.")
    return author


def _edit(state: VisitState, action: _Action) -> None:
    """The actions that need only the journal."""
    if action.name not in ("cancel", "note", "concede"):  # whose meaning no change can alter
        state.refuse_if_stale(action.seen)
    if action.name not in ("cancel", "concede"):
        actions.refuse_if_signed(state)
    state.is_worked_on = True
    match action.name:
        case "open":
            actions.open_item(state, action.side or state.side, action.item)
        case "next":
            actions.go_on(state)
        case "cancel":
            actions.cancel_attempt(state)
        case "give":
            actions.give(state, action.score, _author())
        case "clear":
            actions.clear(state, _author())
        case "count" if action.score is not None:
            actions.count_trial(state, action.id, action.score, _author())
        case "skip" if action.subscale:
            actions.take_skip(state, action.subscale, _author())
        case "decline":
            actions.decline_skip(state)
        case "undo":
            actions.undo_skip(state, action.subscale, _author())
        case "mark_open":
            actions.mark_open_items(state, _author())
        case "note":
            actions.write_note(state, action.note, action.seen_note, _author())
        case "insist" | "concede":
            actions.settle_conflict(state, action.id, _author() if action.name == "insist" else None)
        case "remove":
            actions.remove(state)
        case _:
            raise InputError("The action lacks its score or subscale.")


def _row(state: VisitState) -> dict[str, Any]:
    return {
        "id": state.id,
        "patient": {"id": state.visit.patient.id, "code": state.patient_code},
        "created": iso_time(state.created_us),
        "totals": totals_of(state.sheet),
        "is_signed": state.is_signed,
        "is_delivered": not state.has_mail,
        "has_conflicts": bool(state.conflicts),
    }


def _stored_visits(listing: _Listing) -> rpb.ListVisitsResponse:
    records, asked = g.client.records, rpb.ListVisitsRequest()
    asked.page.size, asked.page.token = _LISTED_VISITS, listing.token
    if listing.code:
        found = g.client.call(
            records.ListPatients, rpb.ListPatientsRequest(code=listing.code), _LIST_TIMEOUT_S
        )
        if not found.patients:
            return rpb.ListVisitsResponse()
        asked.patient_id = found.patients[0].id
    page: rpb.ListVisitsResponse = g.client.call(records.ListVisits, asked, _LIST_TIMEOUT_S)
    return page


def visit_api(
    journal: Journal, outbox: Outbox, station: Station, viewfinder: Viewfinder, pinned_bundle: str
) -> Blueprint:
    api = Blueprint("visit", __name__, url_prefix="/api")

    @api.before_request
    def refuse_the_blinded() -> None:
        if g.client.access.blinded:
            raise InputError("Visits are hidden from a blinded rater.")

    def opened(visit_id: UUID) -> VisitState:
        outbox.watch(str(visit_id))
        if journal.get(str(visit_id)) is None:
            outbox.courier.fetch(str(visit_id))
        state = journal.get(str(visit_id))
        if state is None or state.is_removed:
            raise InputError("This visit has been removed.")
        return state

    def shown(state: VisitState) -> dict[str, Any]:
        warning = outbox.problems.get(state.id, "")
        if state.id in journal.unwritten and state.has_mail:
            warning += " The disk cannot be written, so keep the console open until this goes."
        elif warning:
            warning += " Your work is kept here, and is sent when it can be."
        return visit_view(state) | {"warning": warning.strip()}

    def scene_of(state: VisitState) -> Scene:
        if state.recording and (capture := station.captures.get(state.recording.trial_id)):
            return capture.scene()
        return viewfinder.scene(state.item or ITEMS[0].name, state.side.value)

    def running(state: VisitState, scene: Scene) -> dict[str, Any]:
        attempt = state.standing_attempt(state.place) if state.place else None
        capture = station.captures.get(attempt.trial_id) if attempt else None
        room = Room(
            scene.problem,
            capture.recorded_s if capture else 0.0,
            attempt.trial_id if attempt and station.is_scoring(attempt.trial_id) else "",
        )
        phases: list[Any] = list(capture.phases.values()) if capture else []
        if attempt and attempt.status == "scored":
            phases = list(attempt.assessment.phases)
        return shown(state) | {
            "stage": asdict(stage_of(state, room)),
            "phases": [as_json(phase) for phase in phases],
            "is_recording": state.recording is not None,
            "is_scoring": bool(room.scoring),
        }

    @api.post("/begin")
    def begin() -> dict[str, Any]:
        given = validated(_Beginning, request.json, "The request's")
        _author()
        if not (code := clean_text(given.code, "patient's code", NAME_CHARACTERS)):
            raise InputError("A patient needs a code.")
        now_us = time.time_ns() // 1000
        visit_id, first_item = str(given.visit_id), ITEMS[0].name
        journal.add(
            VisitState(
                visit_id,
                code,
                given.video_consent,
                pinned_bundle,
                now_us,
                given.side,
                first_item,
                is_worked_on=True,
            )
        )
        outbox.wake()
        return {}

    @api.post("/visits")
    def visits() -> dict[str, Any]:
        listing = validated(_Listing, request.json, "The request's")
        listing.code = clean_text(listing.code, "patient's code", NAME_CHARACTERS)
        here = [s for s in journal.states() if listing.code.casefold() in ("", s.patient_code.casefold())]
        try:
            page, warning = _stored_visits(listing), ""
        except ServerError as error:
            if not error.retryable:
                raise
            page, warning = (
                rpb.ListVisitsResponse(),
                "The server is away, so only this room's visits are listed.",
            )
        first = [s for s in here if s.is_unsettled or (warning and s.is_kept)][::-1]
        stored = [VisitState.of(visit) for visit in page.visits if visit.id not in {s.id for s in first}]
        listed = stored if listing.token else first + stored
        rows = [_row(state) for state in listed if not state.is_removed]
        return {"rows": rows, "next_token": page.next_token, "warning": warning}

    @api.post("/recording")
    def recording() -> dict[str, Any]:
        for state in journal.states():
            if state.recording:
                return {"visit_id": state.id, "title": place_words(state.recording.place)}
        return {}

    @api.post("/visit/<uuid:visit_id>")
    def visit(visit_id: UUID) -> dict[str, Any]:
        return shown(opened(visit_id))

    @api.post("/run/<uuid:visit_id>")
    def run(visit_id: UUID) -> dict[str, Any]:
        state = opened(visit_id)
        return running(state, scene_of(state))

    @api.post("/views/<uuid:visit_id>/<int:shown_version>")
    def views(visit_id: UUID, shown_version: int) -> dict[str, Any]:
        """Apart from the state, so that a key's answer never waits for pictures."""
        state = opened(visit_id)
        scene = scene_of(state)
        pictures = (
            None if scene.version == shown_version else scene.views(viewfinder.cameras, state.side.value)
        )
        return {"version": scene.version, "views": pictures}

    @api.post("/preview/<uuid:visit_id>")
    def preview(visit_id: UUID) -> dict[str, Any]:
        action = validated(_Action, request.json, "The request's")
        changes = signing.amendment_effect(opened(visit_id), action.place, action.score)
        return {"changes": [change_words(change) for change in changes]}

    @api.post("/act/<uuid:visit_id>")
    def act(visit_id: UUID) -> dict[str, Any]:
        action, state = validated(_Action, request.json, "The request's"), opened(visit_id)
        if action.name == "start":
            station.start(state.id, action.seen)
        elif action.name == "end":
            station.end(state)
        elif action.name == "sign":
            seen = signing.Seen(action.seen, action.seen_note, action.seen_deficits)
            signing.sign(journal, outbox.courier, state.id, seen, _author())
        elif action.name == "amend":
            state.refuse_if_stale(action.seen)
            signing.amend(outbox.courier, state, action.place, action.score, action.reason, _author())
        else:
            with journal.editing(state.id) as state:
                _edit(state, action)
            station.stop_cancelled(state)
            outbox.wake()
        state = journal.get(state.id) or state
        return running(state, scene_of(state) if request.args.get("page") == "run" else Scene())

    return api
