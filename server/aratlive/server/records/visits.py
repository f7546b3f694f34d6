"""Visits: their entries, skips, signature and amendments."""

from collections.abc import Iterator
from typing import Any

from grpc import StatusCode
from sqlalchemy import delete, insert, select, update

from aratlive.models.arat.items import ITEMS, find_item
from aratlive.models.arat.visit import ITEMS_OF, skip_score, totals
from aratlive.models.errors import InputError
from aratlive.server.records import ratings
from aratlive.server.records.schema import entries, frame_sets, patients, signatures, trials, visits
from aratlive.server.records.session import (
    NAME_CHARACTERS,
    Session,
    as_id,
    clean_text,
    new_id,
    now_us,
    timestamp,
)
from aratlive.server.refusal import Refusal
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb

_SIDES = (pb.SIDE_LEFT, pb.SIDE_RIGHT)

Entries = dict[tuple[pb.Side.ValueType, str], rpb.Entry]  # by side and item


def _entries(session: Session, visit_id: str) -> Entries:
    return {
        (r.side, r.item): rpb.Entry(side=r.side, item=r.item, kind=r.kind, score=r.score, trial_id=r.trial_id)
        for r in session.execute(select(entries).where(entries.c.visit_id == visit_id))
    }


def _allowed_credit(given: Entries, side: int, subscale: str) -> int | None:
    performed = {
        e.item: e.score for e in given.values() if (e.side, e.kind) == (side, rpb.ENTRY_KIND_PERFORMED)
    }
    return skip_score(subscale, performed)


def _skips(given: Entries) -> Iterator[rpb.Skip]:
    for side in _SIDES:
        for subscale, items in ITEMS_OF.items():
            left = [item for item in items if (side, item) not in given]
            if left and (score := _allowed_credit(given, side, subscale)) is not None:
                yield rpb.Skip(side=side, subscale=subscale, score=score, items=left)


def _visit(session: Session, row: Any) -> rpb.Visit:
    given = _entries(session, row.id)
    signed = [
        rpb.Signature(rater=r.rater, time=timestamp(r.time_us), reason=r.reason, change=r.change)
        for r in session.execute(
            select(signatures).where(signatures.c.visit_id == row.id).order_by(signatures.c.seq)
        )
    ]
    visit = rpb.Visit(
        id=row.id,
        patient=rpb.Patient(id=row.patient_id, code=session.row(patients, row.patient_id).code),
        created=timestamp(row.created_us),
        video_consent=row.video_consent,
        pinned_bundle=row.pinned_bundle,
        note=row.note,
        entries=[given[side, item.name] for side in _SIDES for item in ITEMS if (side, item.name) in given],
        skips=_skips(given),
        signature=signed[0] if signed else None,
        amendments=signed[1:],
    )
    for side in sorted({entry.side for entry in visit.entries}):
        scores = {e.item: e.score for e in visit.entries if e.side == side and e.HasField("score")}
        for name, (low, high) in totals(scores).items():
            visit.totals.add(side=side, name=name, low=low, high=high)
    return visit


def create(session: Session, request: rpb.CreateVisitRequest) -> rpb.CreateVisitResponse:
    row = {
        "id": (visit_id := new_id()),
        "patient_id": session.row(patients, request.patient_id, lock=True).id,
        "created_us": now_us(),
        "video_consent": request.video_consent,
        "pinned_bundle": clean_text(request.pinned_bundle, "bundle's checksum", NAME_CHARACTERS).lower(),
        "note": "",
    }
    session.execute(insert(visits), row)
    session.audit("create_visit_with_consent" if request.video_consent else "create_visit", visit_id)
    return rpb.CreateVisitResponse(visit=_visit(session, session.row(visits, visit_id)))


def get(session: Session, request: rpb.GetVisitRequest) -> rpb.GetVisitResponse:
    return rpb.GetVisitResponse(visit=_visit(session, session.row(visits, request.visit_id)))


def list_all(session: Session, request: rpb.ListVisitsRequest) -> rpb.ListVisitsResponse:
    query = (
        select(visits).where(visits.c.patient_id == as_id(request.patient_id))
        if request.patient_id
        else select(visits)
    )
    rows, token = session.page(query, request.page, visits.c.seq)
    return rpb.ListVisitsResponse(visits=[_visit(session, row) for row in rows], next_token=token)


def change(session: Session, request: rpb.UpdateVisitRequest) -> rpb.UpdateVisitResponse:
    row = session.row(visits, request.visit_id, lock=True)
    is_signed, reason = _visit(session, row).HasField("signature"), clean_text(request.reason, "reason")
    if is_signed and not reason:
        raise Refusal(StatusCode.FAILED_PRECONDITION, "The visit is signed. An amendment needs a reason.")
    if len(request.entries) > len(_SIDES) * len(ITEMS):
        raise InputError(f"A visit has at most {len(_SIDES) * len(ITEMS)} entries.")
    before = _entries(session, row.id)
    after = _changed(
        before | {(e.side, e.item): _checked(session, row.id, e) for e in request.entries}, request
    )
    session.execute(delete(entries).where(entries.c.visit_id == row.id))
    for e in after.values():
        fields = {
            "side": e.side,
            "item": e.item,
            "kind": e.kind,
            "score": e.score if e.HasField("score") else None,
        }
        session.execute(insert(entries), fields | {"visit_id": row.id, "trial_id": e.trial_id})
    if request.HasField("note"):
        session.execute(
            update(visits).where(visits.c.id == row.id).values(note=clean_text(request.note, "note"))
        )
    if is_signed:
        changes = [
            f"{pb.Side.Name(side).removeprefix('SIDE_').lower()} {item}: {_words(old)} to {_words(new)}"
            for side, item in sorted(before | after)
            if (old := before.get((side, item))) != (new := after.get((side, item)))
        ]
        _sign(session, row.id, reason, "; ".join(changes + ["the note"] * request.HasField("note")))
    session.audit("amend_visit" if is_signed else "update_visit", row.id)
    return rpb.UpdateVisitResponse(visit=_visit(session, session.row(visits, row.id)))


def _checked(session: Session, visit_id: str, entry: rpb.Entry) -> rpb.Entry:
    find_item(entry.item)
    kinds = (rpb.ENTRY_KIND_UNSPECIFIED, rpb.ENTRY_KIND_PERFORMED, rpb.ENTRY_KIND_NOT_TESTED)
    if entry.side not in _SIDES or entry.kind not in kinds:
        raise InputError(
            "An entry needs a side, and must be performed or not tested. Credits come from a skip."
        )
    if entry.HasField("score") != (entry.kind == rpb.ENTRY_KIND_PERFORMED) or entry.score > 3:
        raise InputError("A performed item needs a score from 0 to 3, and no other may have one.")
    if entry.trial_id:
        trial = session.row(trials, entry.trial_id)
        if (trial.visit_id, trial.side, trial.item) != (
            visit_id,
            entry.side,
            entry.item,
        ) or not entry.HasField("score"):
            raise InputError("An entry's trial must be of the same visit, arm and item.")
        entry.trial_id = trial.id
        ratings.set_task_score(session, trial.id, entry.score)
    return entry


def _changed(given: Entries, request: rpb.UpdateVisitRequest) -> Entries:
    def stands(entry: rpb.Entry) -> bool:
        if entry.kind != rpb.ENTRY_KIND_CREDITED:
            return entry.kind != rpb.ENTRY_KIND_UNSPECIFIED
        subscale, undo = find_item(entry.item).subscale, request.undo_skip
        undone = (entry.side, subscale) == (undo.side, undo.subscale)
        return not undone and entry.score == _allowed_credit(given, entry.side, subscale)

    kept = {key: entry for key, entry in given.items() if stands(entry)}
    if request.HasField("skip"):
        skip = next(
            (s for s in _skips(kept) if (s.side, s.subscale) == (request.skip.side, request.skip.subscale)),
            None,
        )
        if skip is None:
            raise Refusal(StatusCode.FAILED_PRECONDITION, "No confirmed score allows that skip.")
        for item in skip.items:
            kept[skip.side, item] = rpb.Entry(
                side=skip.side, item=item, kind=rpb.ENTRY_KIND_CREDITED, score=skip.score
            )
    return kept


def _words(entry: rpb.Entry | None) -> str:
    if entry is None or not entry.HasField("score"):
        return "no entry" if entry is None else "not tested"
    return f"{entry.score} by skip" if entry.kind == rpb.ENTRY_KIND_CREDITED else str(entry.score)


def _sign(session: Session, visit_id: str, reason: str = "", words: str = "") -> None:
    row = {
        "visit_id": visit_id,
        "rater": session.rater(),
        "time_us": now_us(),
        "reason": reason,
        "change": words,
    }
    session.execute(insert(signatures), row)


def sign(session: Session, request: rpb.SignVisitRequest) -> rpb.SignVisitResponse:
    row = session.row(visits, request.visit_id, lock=True)
    visit = _visit(session, row)
    if visit.HasField("signature"):
        raise Refusal(StatusCode.FAILED_PRECONDITION, "The visit is already signed.")
    if left := len(ITEMS) * max(len({entry.side for entry in visit.entries}), 1) - len(visit.entries):
        raise Refusal(
            StatusCode.FAILED_PRECONDITION,
            f"{left} items have no entry. Score them, or mark them not tested.",
        )
    _sign(session, row.id)
    session.audit("sign_visit", row.id)
    return rpb.SignVisitResponse(visit=_visit(session, row))


def withdraw_consent(session: Session, request: rpb.WithdrawConsentRequest) -> rpb.WithdrawConsentResponse:
    visit_id = session.row(visits, request.visit_id, lock=True).id
    session.execute(update(visits).where(visits.c.id == visit_id).values(video_consent=False))
    session.execute(
        delete(frame_sets).where(
            frame_sets.c.trial_id.in_(select(trials.c.id).where(trials.c.visit_id == visit_id))
        )
    )
    session.audit("withdraw_consent", visit_id)
    return rpb.WithdrawConsentResponse()
