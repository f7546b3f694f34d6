"""A server on this machine that lasts as long as its user."""

import logging
import os
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from aratlive.edge_client.access import Access
from aratlive.models.errors import SetupError
from aratlive.models.folders import data_dir

log = logging.getLogger(__name__)

_EXIT_WAIT_S, _RESTART_PERIOD_S = 10, 1.0


@dataclass(frozen=True)
class RunningServer:
    access: Access
    pid: int | None  # known only for a server that we started


class _ServerProcess:
    def __init__(self, options: list[str], environment: dict[str, str]) -> None:
        self._options, self._environment = options, environment
        self._closed, self._changing = threading.Event(), threading.Lock()
        self._process = self._spawn("--listen", "127.0.0.1:0", *options)

    @property
    def pid(self) -> int:
        return self._process.pid

    def _spawn(self, *options: str) -> subprocess.Popen[str]:
        command = [sys.executable, "-P", "-m", "aratlive.cli", "serve", "--for-parent"]
        # In its own session, so that Ctrl-C reaches the client alone and the trial can end in order.
        return subprocess.Popen(
            [*command, "--processes", "1", *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=self._environment,
            start_new_session=True,
        )

    def wait_for_address(self) -> str:
        assert self._process.stdout is not None
        for line in self._process.stdout:
            if line.startswith("Listening on"):
                return line.split()[-1]
        raise SetupError("The local server did not start.")

    def keep_running(self, address: str) -> None:
        """On the same port and with the same token, so that its clients need only try again."""
        while not self._closed.wait(_RESTART_PERIOD_S):
            with self._changing, suppress(OSError):
                if self._process.poll() is not None and not self._closed.is_set():
                    log.warning("The local server ended, and is being started again.")
                    self._stop()
                    self._process = self._spawn(*self._options, "--listen", address)

    def _stop(self) -> None:
        with self._process as process:
            assert process.stdin is not None
            process.stdin.close()
            try:
                process.wait(_EXIT_WAIT_S)
            except subprocess.TimeoutExpired:
                process.kill()

    def close(self) -> None:
        self._closed.set()
        with self._changing:
            self._stop()


@contextmanager
def local_server(*options: str, keep: bool = False, restart: bool = False) -> Iterator[RunningServer]:
    """Takes options of `serve`, and waits until it is ready. Its records are thrown away, unless `keep`.
    With `restart`, it is started again whenever it ends."""
    token = secrets.token_urlsafe(32)
    environment = {name: value for name, value in os.environ.items() if keep or name != "ARATLIVE_DATABASE"}
    with tempfile.TemporaryDirectory(prefix="aratlive-", ignore_cleanup_errors=True) as scratch:
        folder = str(data_dir()) if keep else scratch
        server = _ServerProcess(
            ["--data-dir", folder, *options], environment | {"ARATLIVE_LOCAL_TOKEN": token}
        )
        try:
            address = server.wait_for_address()
            if restart:
                threading.Thread(target=server.keep_running, args=(address,), daemon=True).start()
            yield RunningServer(Access(address=address, token=token), server.pid)
        finally:
            server.close()


@contextmanager
def given_or_local(
    server: Access | None, *options: str, keep: bool = False, restart: bool = False
) -> Iterator[RunningServer]:
    if server:
        yield RunningServer(server, None)
    else:
        with local_server(*options, keep=keep, restart=restart) as running:
            yield running
