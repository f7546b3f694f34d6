"""Builds the `tensorrt` back end's engines with TensorRT-RTX, which needs no GPU. It does not run them.

pip install tensorrt-rtx; python benchmarks/tensorrt_builds.py
"""

import json

import tensorrt_rtx as trt

from aratlive.models.perception.detector_store import DETECTORS
from aratlive.models.runtime.buckets import BUCKET_SIZES
from aratlive.models.runtime.tensorrt_plans import build_plan
from aratlive.models.runtime.torch_detector import batch_sizes


def main() -> None:
    sizes_bytes = {
        f"{detector.name}-fp{16 if half else 32}": len(
            build_plan(trt, detector.graph(half), batch_sizes(detector, BUCKET_SIZES))
        )
        for detector in DETECTORS
        for half in (True, False)
    }
    print(json.dumps({"tensorrt_rtx": trt.__version__, "engine_bytes": sizes_bytes}, indent=1))


if __name__ == "__main__":
    main()
