"""The command that rebuilds the shipped bundle."""

from pathlib import Path

import click

from aratlive.models.experts.bundle import Bundle
from aratlive.models.runtime.bundle import require_room
from aratlive.training.build import Recipe, build_bundle, train_picture_networks


@click.command()
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new folder for the bundle.",
)
@click.option("--keep-picture-networks", is_flag=True, help="Keep the shipped grasp network.")
@click.option("--patients", type=click.IntRange(20), default=Recipe.patients, show_default=True)
@click.option("--segmenter-steps", type=click.IntRange(20), default=Recipe.segmenter_steps, show_default=True)
@click.option("--skeleton-steps", type=click.IntRange(20), default=Recipe.skeleton_steps, show_default=True)
@click.option("--expert-steps", type=click.IntRange(20), default=Recipe.expert_steps, show_default=True)
def rebuild(out: Path, keep_picture_networks: bool, **recipe: int) -> None:
    """Train every learned model on virtual patients, from fixed seeds, and write a bundle."""
    require_room(out)
    if keep_picture_networks:
        picture_networks = {"grasp": Bundle.load().graphs["grasp"]}
    else:
        picture_networks = train_picture_networks()
    bundle = build_bundle(Recipe(**recipe), picture_networks)
    bundle.save(out)
    click.echo(f"Wrote {out}. Checked on {bundle.card.checked_on}")
    for name, value in bundle.card.figures.items():
        click.echo(f"  {name}: {value}")
