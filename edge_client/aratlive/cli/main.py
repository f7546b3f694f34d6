"""The `aratlive` command. Each part owns its commands, which are imported only when they are run."""

import importlib
import logging
import os
import sys

import click

from aratlive.models.errors import AratliveError

# Name: module, summary, and the extra that it needs.
_COMMANDS = {
    "demo": ("aratlive.cli.trials", "Watch a rendered trial being scored.", None),
    "assess": ("aratlive.cli.trials", "Score a video, or a folder of views.", None),
    "capture": ("aratlive.cli.trials", "Score a trial from live cameras.", None),
    "console": (
        "aratlive.edge_client.console.commands",
        "Run, review and sign a whole test in a browser.",
        None,
    ),
    "export": ("aratlive.cli.export", "Write visits as CSV, REDCap or FHIR.", None),
    "resend": ("aratlive.cli.spool", "Send what is waiting in the spool.", None),
    "spool": ("aratlive.cli.spool", "List or discard what is waiting.", None),
    "calibrate": ("aratlive.edge_client.rig.calibrate", "Calibrate cameras with a ChArUco board.", None),
    "doctor": ("aratlive.edge_client.rig.doctor", "Check the cameras and the server.", None),
    "bench": ("aratlive.study.bench.commands", "Measure latency, CPU time and memory.", None),
    "serve": ("aratlive.server.commands", "Run the scoring server.", None),
    "access": ("aratlive.server.access.commands", "Set up TLS and tokens.", None),
    "erase": ("aratlive.cli.erase", "Erase a patient or a trial.", None),
    "backup": ("aratlive.server.commands", "Copy the records.", None),
    "fetch": ("aratlive.server.commands", "Fetch the body and hand networks.", None),
    "simulate": ("aratlive.simulation.commands", "Render virtual patients.", "simulate"),
    "evaluate": (
        "aratlive.study.evaluation.commands",
        "Compare scores with truth or ratings.",
        "evaluate",
    ),
    "train": ("aratlive.study.site.commands", "Fit the models to your clinicians' ratings.", "train"),
    "rebuild": ("aratlive.training.commands", "Retrain the shipped models.", "train"),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary, _) in _COMMANDS.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, _, extra = _COMMANDS[cmd_name]
        try:
            command: click.Command = getattr(importlib.import_module(module), cmd_name)
        except ModuleNotFoundError as error:
            if extra is None:
                raise
            raise click.ClickException(
                f"`{cmd_name}` needs {error.name}: install aratlive's `{extra}` extra."
            ) from error
        return command


@click.group(cls=_LazyGroup)
@click.version_option(package_name="aratlive")
def _root() -> None:
    """Scores the Action Research Arm Test from video, phase by phase."""


def main() -> None:
    # Read when the libraries load. Idle BLAS threads would spin, and native logs can quote camera passwords.
    for name, value in (
        ("OPENBLAS_NUM_THREADS", "1"),
        ("GRPC_VERBOSITY", "NONE"),
        ("OPENCV_LOG_LEVEL", "SILENT"),
        ("OPENCV_FFMPEG_LOGLEVEL", "-8"),
    ):
        os.environ.setdefault(name, value)
    logger = logging.getLogger("aratlive")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    try:
        _root(prog_name="aratlive")
    except (AratliveError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(1)
