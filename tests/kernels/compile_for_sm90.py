"""Compiles for an H100 every kernel that the torch back end launches, and prints what each needs as JSON.

It needs no GPU. Triton's own launcher prepares the arguments, because the alignment hints that it adds decide
how much shared memory a kernel asks for. It fails if an H100 would refuse a kernel.
"""

import json

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import driver
from triton.runtime.jit import JITFunction

from aratlive.kernels.fused.blocks import separable_block
from aratlive.models.perception.detector_store import DETECTORS
from aratlive.models.runtime.buckets import BUCKET_SIZES
from aratlive.models.runtime.torch_detector import frames_to_outputs
from aratlive.models.runtime.torch_graph import TorchGraph

H100_SHARED_BYTES = 232_448  # the most that one block of threads may have
SHAPES_ONLY = torch.device("meta")
SIZES = BUCKET_SIZES[0], BUCKET_SIZES[-1]  # Triton treats 1 and multiples of 16 apart from other numbers


class AbsentH100:
    """As much of a driver as compiling needs."""

    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def launch_everything():
    for half_precision in (True, False):
        for detector in DETECTORS:
            run_block = separable_block if detector.gives_landmarks else None
            model = TorchGraph(detector.graph(half_precision), SHAPES_ONLY, run_block)
            run = frames_to_outputs(detector, model, half_precision)
            for size in SIZES:
                table = torch.empty((size, 6), dtype=torch.int64, device=SHAPES_ONLY)
                run(table, torch.empty((size, 2, 3), device=SHAPES_ONLY))


def main():
    compiled, launch = {}, JITFunction.run

    def compile_only(kernel, *arguments, **options):
        binary = launch(kernel, *arguments, **options | {"warmup": True})
        compiled[binary.hash] = binary

    driver.set_active(AbsentH100())
    JITFunction.run = compile_only
    launch_everything()
    shared_bytes = {}
    for binary in compiled.values():
        assert binary.asm["cubin"] and ".target sm_90" in binary.asm["ptx"]
        shared_bytes.setdefault(binary.name, []).append(binary.metadata.shared)
    print(json.dumps(shared_bytes))
    for name, needs in shared_bytes.items():
        assert max(needs) <= H100_SHARED_BYTES, f"{name} asks for {max(needs)} bytes of shared memory"


if __name__ == "__main__":
    main()
