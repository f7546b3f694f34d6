"""What a run was asked to do. The runner hands its own arguments on to each step."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

STEPS = ("start", "one-room", "many-rooms", "kernels")


@dataclass(frozen=True)
class Options:
    steps: list[str]
    out: Path
    trials: Path
    backend: str
    processes: int
    port: int
    limit_s: float
    rehearse: bool

    @property
    def device(self) -> str:
        return "cpu" if self.rehearse else "cuda"

    @property
    def served_backend(self) -> str:
        """Triton's interpreter is far too slow to serve."""
        return "cpu" if self.rehearse else self.backend


def parse_options(arguments: Sequence[str]) -> Options:
    parser = argparse.ArgumentParser(prog="gpu-kit", description="Takes aratlive's GPU figures.")
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"{', '.join(STEPS)} (default: all)")
    parser.add_argument("--out", type=Path, default=Path("gpu-results"), help="for STEP.json and STEP.log")
    parser.add_argument("--trials", type=Path, required=True, help="a folder of rendered trials")
    parser.add_argument("--backend", choices=["torch", "tensorrt"], default="torch")
    parser.add_argument("--processes", type=int, default=12, help="of the server, and of eager torch")
    parser.add_argument("--port", type=int, default=0, help="the server's, on loopback (default: any)")
    parser.add_argument("--limit-s", type=float, default=450, help="a step is stopped after this long")
    parser.add_argument(
        "--rehearse", action="store_true", help="small sizes, on the CPU: no time is a figure"
    )
    given = parser.parse_intermixed_args(arguments)
    if unknown := set(given.steps) - set(STEPS):
        parser.error(f"There is no step named {min(unknown)!r}. Choose from: {', '.join(STEPS)}.")
    given.steps = given.steps or list(STEPS)
    return Options(**vars(given))
