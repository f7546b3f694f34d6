"""The evaluation command."""

from pathlib import Path

import click

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client
from aratlive.edge_client.local_server import given_or_local
from aratlive.edge_client.options import TIME_RULES, server_option, time_rule_option
from aratlive.study.evaluation.agreement_report import agreement_section
from aratlive.study.evaluation.rendered import evaluate_rendered, read_truths
from aratlive.study.site.fetching import any_stored, assessments, locate, recordings_option
from aratlive.study.site.ratings_sheet import read_sheet


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Folder for the report."
)
@click.option("--bundle", type=click.Path(path_type=Path), help="For the server that is started.")
@recordings_option
@time_rule_option
@click.option(
    "--faulty",
    type=click.IntRange(0),
    default=0,
    help="Score this many renders again with a view covered, and with a tenth of their frames lost.",
)
@server_option
def evaluate(
    path: Path,
    out: Path,
    bundle: Path | None,
    recordings: Path | None,
    time_rule: str,
    faulty: int,
    server: Access | None,
) -> None:
    """Score the trials of PATH, which is a ratings sheet or a folder that `simulate` wrote, and write a
    report."""
    if bundle and server:
        raise click.UsageError("A running server has its own bundle. Give --bundle or --server, not both.")
    if path.is_dir() and time_rule != "5s":
        raise click.UsageError("A simulation's truth follows the 5 s rule.")
    sheet = None if path.is_dir() else read_sheet(path)
    sources, truths = (locate(sheet, recordings or path.parent), {}) if sheet else ([], read_truths(path))
    if bundle and any_stored(sources):
        raise click.UsageError(
            "Stored trials keep the assessment that they got, so --bundle needs recordings."
        )
    out.mkdir(parents=True, exist_ok=True)
    options = ["--bundle", str(bundle)] if bundle else []
    with (
        given_or_local(server, *options, keep=any_stored(sources)) as running,
        Client(running.access) as client,
    ):
        source = client.describe().provenance
        if sheet:
            found = list(assessments(client, sheet, sources, TIME_RULES[time_rule]))
            lines = agreement_section(found, sheet.ratings(), sheet.raters, out)
        else:
            lines = evaluate_rendered(client, truths, faulty, out)
    heading = (
        f"# Evaluation\n\nThrough the real detectors and a real server ({source.backend} back end, bundle "
        f"`{source.bundle_sha256[:12]}`). Figures on trials that a bundle was trained on flatter it.\n"
    )
    (out / "report.md").write_text("\n".join([heading, *lines, ""]), encoding="utf-8")
    click.echo(out / "report.md")
