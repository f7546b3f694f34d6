"""The command that rebuilds the shipped bundle."""

import tempfile
from pathlib import Path

import click

from aratlive.models.runtime.bundle import DEFAULT_BUNDLE, read_bundle, require_room
from aratlive.training.build import Recipe, build_bundle
from aratlive.training.picture_networks import grasp_graph


@click.command()
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new folder for the bundle.",
)
@click.option("--keep-picture-networks", is_flag=True, help="Keep the shipped grasp network.")
@click.option(
    "--footage",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the renders and their points here, and go on from what an earlier run left.",
)
@click.option("--renders", type=click.IntRange(22), default=Recipe.renders, show_default=True)
@click.option("--patients", type=click.IntRange(20), default=Recipe.patients, show_default=True)
@click.option("--segmenter-steps", type=click.IntRange(20), default=Recipe.segmenter_steps, show_default=True)
@click.option("--skeleton-steps", type=click.IntRange(20), default=Recipe.skeleton_steps, show_default=True)
@click.option("--expert-steps", type=click.IntRange(20), default=Recipe.expert_steps, show_default=True)
def rebuild(out: Path, keep_picture_networks: bool, footage: Path | None, **recipe: int) -> None:
    """Train every learned model on virtual patients, from fixed seeds, and write a bundle."""
    require_room(out)
    if keep_picture_networks:
        graph = read_bundle(DEFAULT_BUNDLE)[1]["grasp.onnx"]
        origin = "The grasp network is kept from an earlier build, on plainer renders."
    else:
        graph, origin = grasp_graph(), "The grasp network learned from crops of further renders."
    with tempfile.TemporaryDirectory() as scratch:
        bundle = build_bundle(Recipe(**recipe), graph, origin, footage or Path(scratch))
    bundle.save(out)
    click.echo(f"Wrote {out}. Checked on {bundle.card.checked_on}")
    for name, value in bundle.card.figures.items():
        click.echo(f"  {name}: {value}")
