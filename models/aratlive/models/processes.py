"""Spreads slow, independent jobs over the cores."""

import multiprocessing
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


@cache
def _workers() -> ProcessPoolExecutor:
    """Kept between calls, because each worker takes seconds to import torch."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # for the workers, which have a core each
    return ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))


def on_all_cores(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    return list(_workers().map(work, jobs))
