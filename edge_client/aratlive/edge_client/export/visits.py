"""Fetches visits, with the trials behind their entries."""

from collections.abc import Mapping
from dataclasses import dataclass

from aratlive.edge_client.client import Client
from aratlive.edge_client.visit.wording import local_date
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
        return local_date(self.visit.created)


def patient_visits(client: Client, patient_id: str = "") -> list[rpb.Visit]:
    """The oldest first. With no id, every patient's."""
    request = rpb.ListVisitsRequest(patient_id=patient_id, page=rpb.Page(size=200))
    return [visit for page in client.pages(client.records.ListVisits, request) for visit in page.visits][::-1]


def full_visit(client: Client, visit_id: str) -> FullVisit:
    visit = client.call(client.records.GetVisit, rpb.GetVisitRequest(visit_id=visit_id)).visit
    requests = [rpb.GetTrialRequest(trial_id=entry.trial_id) for entry in visit.entries if entry.trial_id]
    return FullVisit(visit, {r.trial_id: client.call(client.records.GetTrial, r).trial for r in requests})
