"""Runs the server in this process, or in several that share its port once one interpreter is too few.

With several, the first only starts the others, and owns the GPU if there is one.
"""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from logging.handlers import RotatingFileHandler
from multiprocessing import connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import psutil
from prometheus_client import REGISTRY, start_http_server

from aratlive.models.errors import AratliveError, SetupError
from aratlive.models.experts.panel import load_checked
from aratlive.models.perception.detectors import Detectors
from aratlive.models.runtime.backends import candidates
from aratlive.server.admission import Admission, shared_counts
from aratlive.server.app import serving
from aratlive.server.engine.device import Device
from aratlive.server.engine.device_owner import DeviceOwner
from aratlive.server.engine.shared_device import Link, SharedDevice
from aratlive.server.metrics import WholeServer
from aratlive.server.records.database import Database
from aratlive.server.settings import Settings, split_address

log = logging.getLogger(__name__)

_TRIALS_A_PROCESS = {False: 8, True: 12}  # by whether there is a GPU


def usual_processes(has_gpu: bool) -> int:
    """An interpreter keeps three cores of networks busy. With a GPU, a quarter are left to its owner."""
    cores = psutil.cpu_count() or 1
    return max(cores * 3 // 4 if has_gpu else cores // 3, 1)


def _stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop.set())
    return stop


def _log_to_file(path: Path) -> None:
    log_file = RotatingFileHandler(path, maxBytes=2**20, backupCount=3)
    log_file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger("aratlive").addHandler(log_file)


def run(
    settings: Settings, announce: Callable[[str], object], processes: int, max_trials: int | None
) -> None:
    """With no count of `processes` or of trials, each is chosen from the machine."""
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    _log_to_file(settings.data_dir / "server.log")
    detectors = None if candidates(settings.backend) == ("cpu",) else Detectors.on(settings.backend)
    has_gpu = detectors is not None and detectors.facts.name != "cpu"
    count = (processes or usual_processes(has_gpu)) if sys.platform == "linux" else 1
    limits = replace(settings.limits, max_trials=max_trials or count * _TRIALS_A_PROCESS[has_gpu])
    if count == 1:
        run_here(replace(settings, limits=limits), announce, detectors)
    else:
        run_several(replace(settings, limits=limits), announce, count, detectors if has_gpu else None)


def run_here(
    settings: Settings,
    announce: Callable[[str], object],
    device: Device | None,
    counts: Any = None,
    index: int = 0,
) -> None:
    """With no device, it uses the CPU. `counts` and `index` are for one process among several."""
    database, bundle = Database(settings.data_dir, settings.database), load_checked(settings.bundle_dir)
    device, stop = device or Detectors.on("cpu"), _stop_on_signals()
    admission = Admission(settings.limits.max_trials, counts, index)
    if settings.metrics:
        host, port = split_address(settings.metrics)
        REGISTRY.register(WholeServer(os.getpid() if counts is None else os.getppid()))
        start_http_server(port + index, host.strip("[]"))

    async def serve() -> None:
        async with serving(settings, device, bundle, database, admission) as address:
            gc.freeze()  # or each full collection would walk the libraries' objects, in the middle of a trial
            gc.enable()
            log.info("Back end: %s.", device.facts.name)
            announce(address)
            await asyncio.to_thread(stop.wait)

    asyncio.run(serve())
    database.engine.dispose()


def _worker(
    settings: Settings, link: Link | None, counts: Any, index: int, ready: connection.Connection
) -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=end_with_parent, daemon=True).start()
    logging.getLogger("aratlive").setLevel(logging.INFO)
    try:
        _log_to_file(settings.data_dir / f"server-{index + 1}.log")
        run_here(settings, lambda _: ready.send(None), SharedDevice(link) if link else None, counts, index)
    except (AratliveError, OSError) as error:
        ready.send(str(error))


def _wait_until_ready(ready: connection.Connection) -> None:
    try:
        problem = ready.recv()
    except EOFError:
        problem = "A server process ended as it started."
    if problem:
        raise SetupError(problem)


def run_several(
    settings: Settings, announce: Callable[[str], object], count: int, shared: Detectors | None
) -> None:
    """The kernel spreads connections over them. They use the `shared` detectors, or else the CPU."""
    host, port = split_address(settings.listen)
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        with socket.create_server((host.strip("[]"), port), family=family) as probe:
            settings = replace(settings, listen=f"{host}:{probe.getsockname()[1]}", shares_port=True)
    except OSError as error:
        raise SetupError(f"Cannot listen on {settings.listen}. Is another server using that port?") from error
    context, stop = multiprocessing.get_context("spawn"), _stop_on_signals()
    workers: dict[int, BaseProcess] = {}

    owner, counts = DeviceOwner(shared) if shared else None, shared_counts(count)

    def start(index: int) -> connection.Connection:
        ours, theirs = context.Pipe(duplex=False)
        counts[index] = 0
        with owner.new_link() if owner else nullcontext() as link:
            workers[index] = context.Process(target=_worker, args=(settings, link, counts, index, theirs))
            workers[index].start()
        theirs.close()
        return ours

    try:
        _wait_until_ready(start(0))  # alone, since it fills the caches and migrates the database
        for ready in [start(index) for index in range(1, count)]:
            _wait_until_ready(ready)
        gc.freeze()
        gc.enable()
        announce(settings.listen)
        while not stop.wait(0.5):
            for index in [index for index, worker in workers.items() if not worker.is_alive()]:
                log.warning("Server process %d ended, and is being started again.", index + 1)
                with suppress(SetupError):  # the others go on, and it is tried again
                    _wait_until_ready(start(index))
    finally:
        for worker in workers.values():
            worker.terminate()
        for worker in workers.values():
            worker.join()
