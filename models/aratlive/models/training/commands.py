"""The training command."""

from pathlib import Path

import click

from aratlive.models.training.build import Recipe, build_bundle


@click.command()
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Folder for the bundle."
)
@click.option("--seed", type=click.IntRange(0), default=Recipe.seed, show_default=True)
@click.option("--patients", type=click.IntRange(10), default=Recipe.patients, show_default=True)
@click.option("--segmenter-steps", type=click.IntRange(20), default=Recipe.segmenter_steps, show_default=True)
@click.option("--expert-steps", type=click.IntRange(20), default=Recipe.expert_steps, show_default=True)
def train(out: Path, seed: int, patients: int, segmenter_steps: int, expert_steps: int) -> None:
    """Train the segmenter and the learned experts on simulated patients, and write a bundle."""
    out.mkdir(parents=True, exist_ok=True)
    bundle = build_bundle(Recipe(seed, patients, segmenter_steps, expert_steps))
    bundle.save(out)
    click.echo(f"Wrote {out}. Checked on {bundle.card.checked_on}")
    for name, value in bundle.card.figures.items():
        click.echo(f"  {name}: {value}")
