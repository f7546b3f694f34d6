"""Runs the server in this process, or in several that share its port once one interpreter is too few."""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from logging.handlers import RotatingFileHandler
from multiprocessing import connection
from multiprocessing.process import BaseProcess

import psutil
from prometheus_client import start_http_server

from aratlive.models.errors import AratliveError, SetupError
from aratlive.models.experts.panel import load_checked
from aratlive.models.perception.detectors import Detectors
from aratlive.models.runtime.backends import candidates
from aratlive.server.app import serving
from aratlive.server.records.database import Database
from aratlive.server.settings import Settings, split_address

log = logging.getLogger(__name__)


def usual_processes(backend: str) -> int:
    """An interpreter keeps about four cores of networks busy, or with a GPU about two of its own work."""
    return max((psutil.cpu_count() or 1) // (4 if candidates(backend) == ("cpu",) else 2), 1)


def _stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop.set())
    return stop


def run_here(settings: Settings, announce: Callable[[str], object], index: int = 0) -> None:
    database, bundle = Database(settings.data_dir, settings.database), load_checked(settings.bundle_dir)
    name = f"server-{index}.log" if index else "server.log"
    log_file = RotatingFileHandler(settings.data_dir / name, maxBytes=2**20, backupCount=3)
    log_file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger("aratlive").addHandler(log_file)
    detectors, stop = Detectors.on(settings.backend), _stop_on_signals()
    if settings.metrics:
        host, port = split_address(settings.metrics)
        start_http_server(port + index, host.strip("[]"))

    async def run() -> None:
        async with serving(settings, detectors, bundle, database) as address:
            gc.freeze()  # or each full collection would walk the libraries' objects, in the middle of a trial
            log.info("Back end: %s.", detectors.backend.name)
            announce(address)
            await asyncio.to_thread(stop.wait)

    asyncio.run(run())


def _worker(settings: Settings, index: int, ready: connection.Connection) -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=end_with_parent, daemon=True).start()
    logging.getLogger("aratlive").setLevel(logging.INFO)
    try:
        run_here(settings, lambda _: ready.send(None), index)
    except (AratliveError, OSError) as error:
        ready.send(str(error))


def run_several(settings: Settings, announce: Callable[[str], object], count: int) -> None:
    """The kernel spreads connections over them. They start in turn, since the first fills the caches."""
    host, port = split_address(settings.listen)
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        with socket.create_server((host.strip("[]"), port), family=family) as probe:
            settings = replace(settings, listen=f"{host}:{probe.getsockname()[1]}", shares_port=True)
    except OSError as error:
        raise SetupError(f"Cannot listen on {settings.listen}. Is another server using that port?") from error
    context, stop = multiprocessing.get_context("spawn"), _stop_on_signals()
    workers: dict[int, BaseProcess] = {}

    def start(index: int) -> None:
        ours, theirs = context.Pipe(duplex=False)
        workers[index] = context.Process(target=_worker, args=(settings, index, theirs))
        workers[index].start()
        theirs.close()
        try:
            problem = ours.recv()
        except EOFError:
            problem = "A server process ended as it started."
        if problem:
            raise SetupError(problem)

    try:
        for index in range(count):
            start(index)
        announce(settings.listen)
        while not stop.wait(0.5):
            for index in [index for index, worker in workers.items() if not worker.is_alive()]:
                log.warning("Server process %d ended, and is being started again.", index)
                with suppress(SetupError):  # the others go on, and it is tried again
                    start(index)
    finally:
        for worker in workers.values():
            worker.terminate()
        for worker in workers.values():
            worker.join()
