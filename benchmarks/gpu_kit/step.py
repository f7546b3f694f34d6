"""One step's process. It takes the step's name, then the runner's arguments."""

import importlib
import logging
import platform
import sys
from importlib.metadata import distributions

import psutil

from aratlive.models.runtime.nvidia import gpu_name

from .options import parse_options
from .results import Results

# Each is imported only when it runs, so that one which cannot be imported costs no other its turn.
_MODULES = {"start": ".start", "one-room": ".one_room", "many-rooms": ".many_rooms", "kernels": ".kernels"}
_LIBRARIES = ("torch", "torchcodec", "torchvision", "triton", "numpy", "onnxruntime", "numba")


def main(name: str, *arguments: str) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    options = parse_options(arguments)
    results = Results(options.out / f"{name}.json")
    results.fields["host"] = {
        "device": "none: this is a rehearsal, and its times mean nothing" if options.rehearse else gpu_name(),
        "cores": psutil.cpu_count(),
        "python": platform.python_version(),
        **{package.name: package.version for package in distributions() if package.name in _LIBRARIES},
    }
    results.save()
    importlib.import_module(_MODULES[name], __package__).run(options, results)


if __name__ == "__main__":
    main(*sys.argv[1:])
