"""Options that several commands share."""

from pathlib import Path

import click

from aratlive.edge_client.access import Access
from aratlive.v1 import assessment_pb2 as pb

SIDE_CHOICE = click.Choice(["left", "right"], case_sensitive=False)
TIME_RULES = {"5s": pb.TIME_RULE_FIVE_SECONDS, "norms": pb.TIME_RULE_NORMS}

server_option = click.option(
    "--server",
    envvar="ARATLIVE_SERVER",
    metavar="HOST:PORT|FILE",
    callback=lambda _context, _parameter, server: Access.parse(server) if server else None,
    help="A running server, or its access file. By default one is started.",
)
time_rule_option = click.option(
    "--time-rule", type=click.Choice(list(TIME_RULES)), default="5s", help="What a 3 must beat."
)
rig_option = click.option(
    "--rig",
    "rig_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A rig.toml. Default: the one in this folder, or else the first camera.",
)
patience_option = click.option(
    "--retry-for",
    type=click.FloatRange(0),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="While the server is away.",
)
