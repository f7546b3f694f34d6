"""Scores all the real footage in ../shared/data/video, and the rendered mishaps, through a real server.

python -m benchmarks.real_footage [--only PATTERN] [--h264] [--out FILE]

The contact sheets show third-party footage, so they go to a folder that git ignores. Never commit them.
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click

from aratlive.edge_client.client import Client
from aratlive.edge_client.local_server import local_server
from aratlive.models.errors import AratliveError
from benchmarks.checkout import RESULTS, ROOT, listen_option, working_tree_revision
from benchmarks.real_footage.case import Case
from benchmarks.real_footage.catalogue import DATA, HELD_OUT_SCENES, MISHAPS, VIDEO, all_cases
from benchmarks.real_footage.contact_sheet import write_contact_sheet
from benchmarks.real_footage.judging import EVENT_TOLERANCE_S, Row, judge, judge_error
from benchmarks.real_footage.running import run_case
from benchmarks.real_footage.summary import markdown, summarise

SHEETS = ROOT / "build/real_footage"
_TRIALS_AT_ONCE = 2


@click.command(help=__doc__)
@click.option("--only", metavar="PATTERN", help="A regular expression, sought in names like objects/hudor_1.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Default: benchmarks/results/real_footage.json, or with --only, build/real_footage/partial.json.",
)
@click.option("--h264", is_flag=True, help="Encode every frame as `--encode-h264` does.")
@listen_option
def main(only: str | None, out: Path | None, h264: bool, listen: str) -> None:
    cases = _chosen_cases(only)
    if out is None:
        out = SHEETS / "partial.json" if only else RESULTS / "real_footage.json"
    out.parent.mkdir(parents=True, exist_ok=True)
    revision = working_tree_revision()
    with (
        local_server("--listen", listen) as server,
        Client(server.access) as client,
        ThreadPoolExecutor(_TRIALS_AT_ONCE) as pool,
    ):
        provenance = client.describe().provenance
        rows = list(pool.map(partial(_score, client, h264), cases))
    conditions = {
        "revision": revision,
        "backend": provenance.backend,
        "bundle_sha256": provenance.bundle_sha256,
        "only": only,
        "sends": "h264" if h264 else "jpeg",
        "labels": "Real footage is model-labelled. Nobody in it is a patient, or performs an ARAT.",
        "event_tolerance_s": EVENT_TOLERANCE_S,
        "held_out_scenes": HELD_OUT_SCENES,
    }
    summary = summarise(rows)
    sections = {
        "conditions": _one_a_line(conditions),
        **{title: _one_a_line(figures) for title, figures in summary.items()},
        "cases": _one_a_line({row.case: _compact(row) for row in rows}),
    }
    body = ",\n".join(f' "{title}": {text}' for title, text in sections.items())
    out.write_text(f"{{\n{body}\n}}\n", encoding="utf-8")
    click.echo(markdown(summary, rows))
    click.echo(f"Wrote {out}. The contact sheets are in {SHEETS}.", err=True)


def _chosen_cases(only: str | None) -> list[Case]:
    for folder in (VIDEO, MISHAPS):
        if not folder.is_dir():
            raise click.ClickException(f"Nothing was measured: {folder} is absent, and is not ours to ship.")
    try:
        cases = [case for case in all_cases() if re.search(only or "", case.name)]
    except re.error as error:
        raise click.UsageError(f"--only is not a regular expression: {error}.") from error
    if not cases:
        raise click.UsageError(f"No case's name matches {only!r}.")
    return cases


def _score(client: Client, as_h264: bool, case: Case) -> Row:
    sheet = SHEETS / f"{case.name}.jpg"
    sheet.unlink(missing_ok=True)  # an earlier run's must not pass for this one's
    try:
        run = run_case(client, case, as_h264)
    except AratliveError as error:
        row = judge_error(case, str(error).replace(str(DATA), "shared/data"))
    else:
        row = judge(case, run.assessment)
        write_contact_sheet(run, row, sheet)
    click.echo(f"{row.case}: {row.verdict}", err=True)
    return row


def _compact(row: Row) -> dict[str, Any]:
    fields = asdict(row)
    for name in ("case", "group", "scene"):  # its name says these
        del fields[name]
    for name, event in fields.pop("events").items():
        fields[name] = {key: value for key, value in event.items() if value is not None}
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def _one_a_line(entries: dict[str, Any]) -> str:
    """So that a difference between two runs reads case by case."""
    lines = [f"  {json.dumps(name)}: {json.dumps(value, default=asdict)}" for name, value in entries.items()]
    return "{\n" + ",\n".join(lines) + "\n }"


if __name__ == "__main__":
    main()
