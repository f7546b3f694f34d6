"""What the benchmarks that start a server from this checkout have in common."""

import subprocess
from pathlib import Path

import click

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks/results"

listen_option = click.option(
    "--listen", default="127.0.0.1:0", metavar="HOST:PORT", help="For the server. Default: any free port."
)


def git(*arguments: str) -> bytes:
    result = subprocess.run(["git", "-C", str(ROOT), *arguments], capture_output=True, check=False)
    if result.returncode:
        raise click.ClickException(f"git {' '.join(arguments)}: {result.stderr.decode().strip()}")
    return result.stdout


def working_tree_revision() -> str:
    return git("describe", "--always", "--dirty").decode().strip()
