"""A server on this machine that lasts as long as its user."""

import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from aratlive.edge_client.access import Access
from aratlive.models.errors import SetupError
from aratlive.models.folders import data_dir

_EXIT_WAIT_S = 10


@dataclass(frozen=True)
class RunningServer:
    access: Access
    pid: int | None  # known only for a server that we started


@contextmanager
def local_server(*options: str, keep: bool = False) -> Iterator[RunningServer]:
    """Takes options of `serve`, and waits until it is ready. Its records are thrown away, unless `keep`."""
    command = [
        sys.executable,
        "-P",
        "-m",
        "aratlive.edge_client",
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--processes",
        "1",
    ]
    token = secrets.token_urlsafe(32)
    environment = {name: value for name, value in os.environ.items() if keep or name != "ARATLIVE_DATABASE"}
    with (
        tempfile.TemporaryDirectory(prefix="aratlive-", ignore_cleanup_errors=True) as scratch,
        # In its own session, so that Ctrl-C reaches the client alone and the trial can end in order.
        subprocess.Popen(
            [*command, "--for-parent", "--data-dir", str(data_dir()) if keep else scratch, *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environment | {"ARATLIVE_LOCAL_TOKEN": token},
            start_new_session=True,
        ) as process,
    ):
        assert process.stdin is not None and process.stdout is not None
        try:
            announcement = next((line for line in process.stdout if line.startswith("Listening on")), None)
            if announcement is None:
                raise SetupError("The local server did not start.")
            yield RunningServer(Access(address=announcement.split()[-1], token=token), process.pid)
        finally:
            process.stdin.close()
            try:
                process.wait(_EXIT_WAIT_S)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def given_or_local(server: Access | None, *options: str, keep: bool = False) -> Iterator[RunningServer]:
    if server:
        yield RunningServer(server, None)
    else:
        with local_server(*options, keep=keep) as running:
            yield running
