"""Builds every graph that we export with TensorRT-RTX, which needs no GPU. It does not run them.

pip install tensorrt-rtx; python benchmarks/tensorrt_builds.py
"""

import json
import sys

import tensorrt_rtx as trt

from aratlive.models.experts.bundle import Bundle
from aratlive.models.perception.detector_store import DETECTORS
from aratlive.models.runtime.buckets import BUCKET_SIZES

LOGGER = trt.Logger(trt.Logger.ERROR)


def engine_bytes(graph: bytes) -> int:
    builder = trt.Builder(LOGGER)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    if not trt.OnnxParser(network, LOGGER).parse(graph):
        return 0
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    for given in map(network.get_input, range(network.num_inputs)):
        shapes = [[size if axis < 0 else axis for axis in given.shape] for size in (1, 8, BUCKET_SIZES[-1])]
        profile.set_shape(given.name, *shapes)
    config.add_optimization_profile(profile)
    engine = builder.build_serialized_network(network, config)
    return engine.nbytes if engine else 0


def main() -> None:
    graphs = {f"{d.name}-fp{16 if half else 32}": d.graph(half) for d in DETECTORS for half in (True, False)}
    sizes = {name: engine_bytes(graph) for name, graph in (graphs | dict(Bundle.load().graphs)).items()}
    print(json.dumps({"tensorrt_rtx": trt.__version__, "engine_bytes": sizes}, indent=1))
    sys.exit(not all(sizes.values()))


if __name__ == "__main__":
    main()
