"""Runs each step in a process of its own, so that a crash, a hang or a ruined CUDA context ends only that."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from .options import parse_options
from .results import Results


def run_step(name: str, command: Sequence[str], out: Path, limit_s: float) -> bool:
    """The command writes NAME.json in `out`. Its status is added there, and its output goes to NAME.log."""
    path, started_s = out / f"{name}.json", time.perf_counter()
    path.unlink(missing_ok=True)
    with (out / f"{name}.log").open("w") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            exit_code: int | None = process.wait(limit_s)
        except subprocess.TimeoutExpired:
            exit_code = None
        finally:
            _stop_with_its_servers(process)
    results = Results(path)
    problems = results.parts_not_passed()
    if exit_code is None:
        status = "timed out"
    elif exit_code:
        status = f"crashed with exit code {exit_code}"
    else:
        status = "failed" if problems else "passed"
    seconds = round(time.perf_counter() - started_s)
    results.fields = {"status": status, "seconds": seconds, **results.fields}
    results.save()
    print(f"{name}: {status} after {seconds} s", *problems, sep="; ", flush=True)
    return status == "passed"


def _stop_with_its_servers(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is not None:
        return
    step = psutil.Process(process.pid)
    for member in [step, *step.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()


def main(arguments: Sequence[str]) -> int:
    options = parse_options(arguments)
    options.out.mkdir(parents=True, exist_ok=True)
    os.environ.update(PYTHONUNBUFFERED="1", PYTHONFAULTHANDLER="1", OPENBLAS_NUM_THREADS="1")
    os.environ["TRITON_INTERPRET"] = "1" if options.rehearse else "0"
    command = [sys.executable, "-m", f"{__package__}.step"]
    passed = [
        run_step(name, [*command, name, *arguments], options.out, options.limit_s) for name in options.steps
    ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
