"""What a visit's report takes from ratings and other visits. Those change, so a signature freezes it."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, exists, select, update

from aratlive.models.protocol.visit import PLACES, Sheet
from aratlive.server.records import sheets
from aratlive.server.records.schema import ratings, signatures, trials, visits
from aratlive.server.records.session import timestamp
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb

_EARLIER_VISITS = 4  # for each arm
_IS_SIGNED = exists().where(signatures.c.visit_id == visits.c.id)


def of_trials(connection: Connection, trial_ids: Collection[str]) -> dict[str, rpb.TrialFindings]:
    rated = defaultdict(list)
    query = select(ratings).where(ratings.c.trial_id.in_(trial_ids)).order_by(ratings.c.folded_rater)
    for row in connection.execute(query):
        rated[row.trial_id].append(rpb.Rating.FromString(row.rating))
    found = {}
    for row in connection.execute(select(trials.c.id, trials.c.assessment).where(trials.c.id.in_(trial_ids))):
        assessment = pb.Assessment.FromString(row.assessment)
        marks = {(element.phase, element.element): element.implicated for element in assessment.elements}
        for part in (part for rating in rated[row.id] for part in rating.phases):
            marks |= {
                (part.phase, code): code in part.impaired for code in (*part.impaired, *part.unimpaired)
            }
        found[row.id] = rpb.TrialFindings(
            trial_id=row.id,
            impaired=sorted({code for (_, code), is_impaired in marks.items() if is_impaired}),
            slow=any(reason.code == pb.REASON_SLOW for reason in assessment.reasons),
            judged=bool(marks),
        )
    return found


def _earlier_totals(connection: Connection, visit: Any) -> list[rpb.EarlierTotal]:
    query = select(visits.c.id, visits.c.created_us).where(
        visits.c.patient_id == visit.patient_id, visits.c.created_us < visit.created_us, _IS_SIGNED
    )
    found: list[rpb.EarlierTotal] = []
    counts: Counter[int] = Counter()
    for past in connection.execute(query.order_by(visits.c.created_us.desc())).all():
        for total in sheets.total_messages(sheets.load(connection, past.id)):
            if total.name == "total" and counts[total.side] < _EARLIER_VISITS:
                counts[total.side] += 1
                found.append(rpb.EarlierTotal(created=timestamp(past.created_us), total=total))
        if counts.total() == len(sheets.SIDES) * _EARLIER_VISITS:
            break
    return found[::-1]


def of_visit(connection: Connection, visit: Any, sheet: Sheet) -> rpb.Findings:
    """Whatever is frozen stands. Only a trial that an amendment has just brought in is looked at afresh."""
    if visit.findings is None:
        frozen = rpb.Findings(earlier=_earlier_totals(connection, visit))
    else:
        frozen = rpb.Findings.FromString(visit.findings)
    known = {trial.trial_id: trial for trial in frozen.trials}
    counted = [sheet[place].trial_id for place in PLACES if place in sheet and sheet[place].trial_id]
    if fresh := set(counted) - set(known):
        known |= of_trials(connection, fresh)
    return rpb.Findings(trials=[known[trial_id] for trial_id in counted], earlier=frozen.earlier)


def freeze(connection: Connection, visit: Any, sheet: Sheet) -> None:
    frozen = of_visit(connection, visit, sheet).SerializeToString()
    connection.execute(update(visits).where(visits.c.id == visit.id).values(findings=frozen))


def freeze_signed(connection: Connection) -> None:
    """Version 1 of the database froze nothing. Its signed visits are frozen as they read at the upgrade."""
    for visit in connection.execute(select(visits).where(visits.c.findings.is_(None), _IS_SIGNED)).all():
        freeze(connection, visit, sheets.load(connection, visit.id))
