"""Which processor this is, and how much of it a process has used."""

import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil


@cache
def processor_name() -> str:
    """With its count of cores. On Linux, `platform` knows only the architecture."""
    lines = Path("/proc/cpuinfo").read_text().splitlines() if platform.system() == "Linux" else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{next(models, platform.processor() or platform.machine())}, {psutil.cpu_count()} cores"


def family_usage(pid: int) -> tuple[float, int]:
    """The CPU time in seconds, and the resident memory in bytes, of a process and all that it has started."""
    first, cpu_s, memory_bytes = psutil.Process(pid), 0.0, 0
    for process in (first, *first.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            cpu_s += sum(process.cpu_times()[:4])  # with those of its children that have ended
            memory_bytes += process.memory_info().rss
    return cpu_s, memory_bytes
