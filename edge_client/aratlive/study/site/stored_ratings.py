"""The ratings that were given in the console, as a ratings sheet."""

from aratlive.edge_client.client import Client
from aratlive.models.phases.segments import Boundary
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.vocabulary import Phase
from aratlive.study.site.ratings_sheet import RatedTrial, Sheet
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb


def stored_sheet(client: Client) -> Sheet:
    """A trial with no visit is left out: its patient is unknown, so it could leak between folds."""
    trials = []
    for page in client.pages(client.records.ListTrials, rpb.ListTrialsRequest(page=rpb.Page(size=500))):
        for trial in page.trials:
            if trial.patient_code and any(rating.HasField("score") for rating in trial.ratings):
                side = trial.side == pb.SIDE_LEFT
                trials.append(
                    RatedTrial(
                        trial.id, trial.patient_code, find_item(trial.item), "left" if side else "right", 0
                    )
                )
                for rating in trial.ratings:
                    _add(trials[-1], rating)
    return Sheet(trials[::-1])


def _add(trial: RatedTrial, rating: rpb.Rating) -> None:
    rater = rating.rater.casefold()
    if rating.HasField("score"):
        trial.answers[rater, (None, None)] = rating.score
    for part in rating.phases:
        phase = Phase[pb.Phase.Name(part.phase).removeprefix("PHASE_")]
        if part.HasField("score"):
            trial.answers[rater, (phase, None)] = part.score
        if part.HasField("start_s"):
            trial.boundaries.append(Boundary(phase, True, part.start_s))
        if part.HasField("end_s"):
            trial.boundaries.append(Boundary(phase, False, part.end_s))
        for code in (*part.impaired, *part.unimpaired):
            trial.answers[rater, (phase, Element[code])] = int(code in part.impaired)
