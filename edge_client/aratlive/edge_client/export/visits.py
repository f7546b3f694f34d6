"""Fetches visits, with the trials behind their entries."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC

from aratlive.edge_client.client import Client
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb

SIDE_NAMES = {pb.SIDE_LEFT: "left", pb.SIDE_RIGHT: "right"}
KIND_NAMES = {
    rpb.ENTRY_KIND_PERFORMED: "performed",
    rpb.ENTRY_KIND_CREDITED: "credited",
    rpb.ENTRY_KIND_NOT_TESTED: "not tested",
}


@dataclass(frozen=True)
class FullVisit:
    visit: rpb.Visit
    number: int  # among its patient's visits, signed or not, from 1
    trials: Mapping[str, rpb.Trial]

    @property
    def is_signed(self) -> bool:
        return self.visit.HasField("signature")

    @property
    def status(self) -> str:
        """FHIR's words, which every export uses."""
        return "preliminary" if not self.is_signed else "amended" if self.visit.amendments else "final"

    @property
    def date(self) -> str:
        return self.visit.created.ToDatetime(UTC).astimezone().date().isoformat()


def patient_visits(client: Client, patient_id: str = "") -> Iterator[FullVisit]:
    """The oldest first, without their trials. With no id, every patient's."""
    pages = client.pages(client.records.ListVisits, rpb.ListVisitsRequest(patient_id=patient_id))
    counts: Counter[str] = Counter()
    for visit in reversed([visit for page in pages for visit in page.visits]):
        counts[visit.patient.id] += 1
        yield FullVisit(visit, counts[visit.patient.id], {})


def with_trials(client: Client, full: FullVisit) -> FullVisit:
    requests = [
        rpb.GetTrialRequest(trial_id=entry.trial_id) for entry in full.visit.entries if entry.trial_id
    ]
    return replace(full, trials={r.trial_id: client.call(client.records.GetTrial, r).trial for r in requests})


def visit_and_history(client: Client, visit_id: str) -> tuple[FullVisit, list[FullVisit]]:
    """The visit, and its patient's earlier ones."""
    visit = client.call(client.records.GetVisit, rpb.GetVisitRequest(visit_id=visit_id)).visit
    history = list(patient_visits(client, visit.patient.id))
    place = [full.visit.id for full in history].index(visit.id)
    return with_trials(client, history[place]), history[:place]
