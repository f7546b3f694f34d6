"""Each Triton kernel against its plain version, under Triton's interpreter."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

pytest.importorskip("triton")

from aratlive.kernels import blocks
from aratlive.kernels.crop import warp_crop
from aratlive.kernels.fused import blocks as fused_blocks
from aratlive.kernels.fused.crop import frame_row, warp_crops
from aratlive.kernels.fused.landmarks import pack_landmarks, unpack_landmarks
from aratlive.kernels.landmarks import decode_landmarks
from aratlive.models.perception.crops import Crop

CROPS = [
    Crop(np.array([30.0, 20]), 25, np.array([0.6, -0.8])),
    Crop(np.array([5.0, 38]), 70, np.array([-1.0, 0])),
]
MATRICES = torch.tensor(np.array([crop.unit_to_image for crop in CROPS]), dtype=torch.float32)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("pad_black", [False, True])
def test_crops_of_frames_with_different_sizes_and_layouts(pad_black):
    packed = torch.randint(256, (40, 60, 3), dtype=torch.uint8)
    planar = torch.randint(256, (3, 50, 30), dtype=torch.uint8).permute(1, 2, 0)
    out = torch.empty((2, 36, 36, 3), dtype=torch.float16)
    warp_crops(
        torch.tensor([frame_row(packed), frame_row(planar, mirrored=True)]), MATRICES, out, (-1, 1), pad_black
    )
    for found, image, crop in zip(out, (packed, planar.flip(1)), CROPS, strict=True):
        expected = warp_crop(image.contiguous().numpy(), crop.unit_to_image, 36, pad_black)
        np.testing.assert_allclose((found.float() + 1) * 127.5, expected, atol=0.75)


@pytest.mark.parametrize(("points", "columns"), [(39, 5), (21, 3)], ids=["body", "hand"])
def test_landmarks_and_the_next_crop(points, columns):
    raw = torch.cat([torch.rand(2, points, 2) * 280 - 12, torch.randn(2, points, columns - 2)], dim=-1)
    outputs = {"points": raw.flatten(1), "world": torch.randn(2, 3 * points), "presence": torch.rand(2, 1)}
    outputs |= {"heatmaps": 2 * torch.randn(2, 64, 64, points) - 4.5} if columns == 5 else {}
    packed = pack_landmarks(outputs, torch.tensor([[0, 60, 40, 0, 0, 0]] * 2), MATRICES, 256)
    for row, crop in enumerate(CROPS):
        expected = decode_landmarks(
            {k: v[row].numpy() for k, v in outputs.items()}, crop.unit_to_image, 256, (60, 40)
        )
        for name, values in unpack_landmarks(packed[row].numpy()).items():
            np.testing.assert_allclose(values, expected[name], atol=2e-3, err_msg=name)


@torch.no_grad()
@pytest.mark.parametrize(
    ("kernel", "stride", "pads", "limits", "outputs", "has_residual"),
    [
        (3, 1, (1, 1, 1, 1), (0, 6), 40, True),
        (5, 2, (1, 1, 2, 2), (-math.inf, math.inf), 136, False),
        (3, 2, (0, 0, 1, 1), (0, math.inf), 21, False),
    ],
)
def test_a_separable_block(kernel, stride, pads, limits, outputs, has_residual):
    weights = torch.randn(kernel, kernel, 40), torch.randn(40), torch.randn(40, outputs), torch.randn(outputs)
    block, pixels = blocks.Block(*weights, stride, pads, limits), torch.randn(2, 40, 10, 10)
    residual = torch.randn(2, outputs, 10, 10) if has_residual else None
    expected = blocks.separable_block(pixels, block, residual)
    torch.testing.assert_close(
        fused_blocks.separable_block(pixels, block, residual), expected, atol=1e-3, rtol=1e-4
    )


def test_every_kernel_that_serving_launches_compiles_for_an_h100_and_fits_its_shared_memory(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    script = Path(__file__).with_name("compile_for_sm90.py")
    result = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    shared_bytes = json.loads(result.stdout)
    assert shared_bytes.keys() == {f"{name}_kernel" for name in ("crop", "landmarks", "block")}
    assert len(shared_bytes["block_kernel"]) <= 8, "each further form adds seconds to a server's first start"
