"""The training command."""

from pathlib import Path
from uuid import UUID

import click

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client
from aratlive.edge_client.local_server import given_or_local
from aratlive.edge_client.messages import was_observable
from aratlive.edge_client.options import TIME_RULES, server_option, time_rule_option
from aratlive.models.errors import InputError
from aratlive.models.experts.appearance import CropSequence
from aratlive.models.experts.panel import load_checked, source_groups
from aratlive.models.experts.table import GROUPS
from aratlive.models.protocol.items import find_item
from aratlive.models.runtime.bundle import DEFAULT_BUNDLE, require_room
from aratlive.models.state.record import Motion
from aratlive.study.site.fetching import any_stored, assessments, locate, recordings_option
from aratlive.study.site.ratings_sheet import RatedTrial, read_sheet
from aratlive.study.site.stored_ratings import stored_sheet
from aratlive.training.backbone import Backbone, export_backbone
from aratlive.training.site import DEFAULT_RISK, SiteTrial, require_enough, train_site
from aratlive.v1 import assessment_pb2 as pb


def _site_trial(assessment: pb.Assessment, rated: RatedTrial) -> SiteTrial | None:
    if not was_observable(assessment):
        return None
    return SiteTrial(
        find_item(assessment.item),
        assessment.time_limit_s,
        Motion.from_columns({column.name: column.values for column in assessment.movement}),
        {reel.view: CropSequence(list(reel.times_s), list(reel.jpegs)) for reel in assessment.reels},
        rated.boundaries,
    )


@click.command()
@click.argument("ratings", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new folder for the bundle.",
)
@recordings_option
@click.option(
    "--current",
    type=click.Path(path_type=Path),
    default=DEFAULT_BUNDLE,
    help="The bundle that the new one must beat. Default: the shipped one.",
)
@click.option(
    "--even-if-worse", is_flag=True, help="Write the bundle although it does not beat the current one."
)
@click.option(
    "--appearance", metavar="NAME|FOLDER", help="A VideoMAE or DINOv2 model, such as facebook/dinov2-small."
)
@click.option(
    "--without", multiple=True, type=click.Choice(["kinematics", "skeleton"]), help="A source to leave out."
)
@click.option(
    "--risk",
    type=click.FloatRange(0.001, 0.4),
    default=DEFAULT_RISK,
    show_default=True,
    help="The share of reported scores that may differ from a rater's. A lower one defers more.",
)
@time_rule_option
@server_option
def train(
    ratings: Path | None,
    out: Path,
    recordings: Path | None,
    current: Path,
    even_if_worse: bool,
    appearance: str | None,
    without: tuple[str, ...],
    risk: float,
    time_rule: str,
    server: Access | None,
) -> None:
    """Fit the models to RATINGS, a CSV or .xlsx sheet, or else to the console's ratings, and write a
    bundle."""
    groups = [group for group in GROUPS if group not in without and (appearance or group != "appearance")]
    if not groups:
        raise InputError("No source is left to train on.")
    require_room(out)
    rival, places = load_checked(current), []
    if ratings:
        sheet = read_sheet(ratings)
        require_enough(sheet.patients())
        places = locate(sheet, recordings or ratings.parent)
    backbone = export_backbone(Backbone(appearance)) if appearance else None
    reels = "appearance" in (*groups, *source_groups(rival.composition))
    with (
        given_or_local(server, keep=not ratings or any_stored(places)) as running,
        Client(running.access) as client,
    ):
        if not ratings:
            sheet = stored_sheet(client)
            require_enough(sheet.patients())
            places = [UUID(trial.name) for trial in sheet.trials]
        if appearance and any_stored(places):
            raise InputError("--appearance needs recordings. Stored trials hold only the movement.")
        found = list(assessments(client, sheet, places, TIME_RULES[time_rule], reels))
    for trial, assessment in zip(sheet.trials, found, strict=True):
        if not was_observable(assessment):
            click.echo(f"Left out {trial.name}: {assessment.reasons[0].text}", err=True)
    result = train_site(
        out.resolve().name,
        list(map(_site_trial, found, sheet.trials)),
        sheet.patients(),
        sheet.ratings(),
        groups,
        backbone,
        rival,
        risk,
    )
    click.echo(result.summary(sheet.raters))
    if not (result.is_better or even_if_worse):
        raise InputError("No bundle was written. Add trials, or give --even-if-worse.")
    result.bundle.save(out)
    click.echo(f"Wrote {out}. Use it with: aratlive serve --bundle {out}")
