"""A server on this machine that lasts as long as its user."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from aratlive.models.errors import SetupError

_EXIT_WAIT_S = 10


@dataclass(frozen=True)
class RunningServer:
    address: str
    pid: int | None  # known only for a server that we started


@contextmanager
def local_server(backend: str = "auto", *options: str) -> Iterator[RunningServer]:
    """Waits until the models are loaded. The server's own messages go to standard error."""
    command = [sys.executable, "-P", "-m", "aratlive.edge_client", "serve", "--listen", "127.0.0.1:0"]
    # In its own session, so that Ctrl-C reaches the client alone and the trial can end in order.
    with subprocess.Popen(
        [*command, "--backend", backend, "--until-stdin-closes", *options],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        assert process.stdin is not None and process.stdout is not None
        try:
            announcement = next((line for line in process.stdout if line.startswith("Listening on")), None)
            if announcement is None:
                raise SetupError("The local server did not start.")
            yield RunningServer(announcement.split()[-1], process.pid)
        finally:
            process.stdin.close()
            try:
                process.wait(_EXIT_WAIT_S)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def given_or_local(address: str | None, backend: str = "auto", *options: str) -> Iterator[RunningServer]:
    if address:
        yield RunningServer(address, None)
    else:
        with local_server(backend, *options) as server:
            yield server
