"""Recognises a recording that is assessed again after a failure, so that it is stored only once."""

from collections.abc import Callable

from aratlive.edge_client.sources.source import Source
from aratlive.edge_client.spool import SpooledTrial
from aratlive.edge_client.spool_folders import all_folders
from aratlive.v1 import assessment_pb2 as pb


def _subject(start: pb.Start) -> pb.Start:
    """Leaves out what only chooses the form of the answer."""
    return pb.Start(
        item=start.item,
        side=start.side,
        cameras=start.cameras,
        time_rule=start.time_rule,
        visit_id=start.visit_id,
    )


def _is_start_of(trial: SpooledTrial, source: Source) -> bool:
    for spooled, step in zip(trial.steps(), source.steps(), strict=False):
        if isinstance(spooled, pb.End):
            return spooled.reason == pb.END_REASON_INTERRUPTED or spooled == step
        if spooled != step:
            return False
    return False


def take_over_earlier_run(start: pb.Start, source: Callable[[], Source], keep_id: bool) -> None:
    """Takes the same recording's trial out of the spool, and gives `start` its id. The server may have
    stored it without our hearing, and then knows it by that."""
    for folder in all_folders():
        for trial in SpooledTrial.waiting(folder):
            earlier = trial.start
            may_be_it = _subject(earlier) == _subject(start)
            if keep_id:
                may_be_it = may_be_it and earlier.trial_id == start.trial_id
            if may_be_it and _is_start_of(trial, source()):
                start.trial_id = earlier.trial_id
                trial.delete()
            else:
                trial.close()
