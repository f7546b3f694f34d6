"""Decodes landmarks on the device, so that only they leave it. The plain version is `decode_landmarks`."""

from collections.abc import Mapping

import torch
import triton
import triton.language as tl
from torch import Tensor

from aratlive.kernels.heatmaps import Floats
from aratlive.kernels.landmarks import HIPS_POINT, STEADY_JOINTS

_STEADY_BITS = sum(1 << joint for joint in STEADY_JOINTS)


@triton.jit
def _of(values: tl.tensor, index: tl.constexpr) -> tl.tensor:
    return tl.sum(tl.where(tl.arange(0, 64) == index, values, 0.0))


@triton.jit
def landmarks_kernel(
    raw: tl.tensor,
    world: tl.tensor,
    presence: tl.tensor,
    heatmaps: tl.tensor,
    frames: tl.tensor,
    matrices: tl.tensor,
    out: tl.tensor,
    SIZE: tl.constexpr,
    POINTS: tl.constexpr,
    COLUMNS: tl.constexpr,
    CELLS: tl.constexpr,  # 0 for the hand, which has no heat maps
    HIPS: tl.constexpr,
    STEADY: tl.constexpr,
) -> None:
    crop, point = tl.program_id(0), tl.arange(0, 64)
    real, row, matrix = point < POINTS, crop * POINTS + point, matrices + 6 * crop
    across = tl.load(raw + row * COLUMNS, mask=real, other=0).to(tl.float32) / SIZE
    down = tl.load(raw + row * COLUMNS + 1, mask=real, other=0).to(tl.float32) / SIZE
    visibility = tl.full((64,), 1.0, tl.float32)
    if CELLS > 0:
        visibility = tl.sigmoid(tl.load(raw + row * COLUMNS + 3, mask=real, other=0).to(tl.float32))
        near = tl.arange(0, 64)[None, :]
        columns = tl.floor(across * CELLS).to(tl.int32)[:, None] + near % 7 - 3
        rows = tl.floor(down * CELLS).to(tl.int32)[:, None] + near // 7 - 3
        on_map = (
            real[:, None] & (near < 49) & (columns >= 0) & (columns < CELLS) & (rows >= 0) & (rows < CELLS)
        )
        logits = tl.load(
            heatmaps + ((crop * CELLS + rows) * CELLS + columns) * POINTS + point[:, None], on_map, 0
        )
        weights = tl.where(on_map, tl.sigmoid(tl.maximum(logits.to(tl.float32), -60.0)), 0.0)
        usable = (across >= 0) & (across < 1) & (down >= 0) & (down < 1) & (tl.max(weights, 1) >= 0.5)
        total = tl.maximum(tl.sum(weights, 1), 1e-9) * CELLS
        across = tl.where(usable, tl.sum(weights * columns, 1) / total, across)
        down = tl.where(usable, tl.sum(weights * rows, 1) / total, down)
    a, b, c, d = tl.load(matrix), tl.load(matrix + 1), tl.load(matrix + 3), tl.load(matrix + 4)
    x, y = a * across + b * down + tl.load(matrix + 2), c * across + d * down + tl.load(matrix + 5)
    inside = (x >= 0) & (x < tl.load(frames + 6 * crop + 1)) & (y >= 0) & (y < tl.load(frames + 6 * crop + 2))
    right = tl.load(world + row * 3, mask=real, other=0).to(tl.float32) / tl.sqrt(a * a + b * b)
    below = tl.load(world + row * 3 + 1, mask=real, other=0).to(tl.float32) / tl.sqrt(a * a + b * b)
    results = out + (crop * (POINTS + 1) + point) * 6
    tl.store(results, x, mask=real)
    tl.store(results + 1, y, mask=real)
    tl.store(results + 2, tl.where(inside, visibility, 0.0), mask=real)
    tl.store(results + 3, a * right + b * below, mask=real)
    tl.store(results + 4, c * right + d * below, mask=real)
    tl.store(results + 5, tl.load(world + row * 3 + 2, mask=real, other=0).to(tl.float32), mask=real)

    if CELLS > 0:
        up_x, up_y = _of(x, HIPS + 1) - _of(x, HIPS), _of(y, HIPS + 1) - _of(y, HIPS)
    else:
        up_x = (_of(x, 5) + _of(x, 13)) / 4 + _of(x, 9) / 2 - _of(x, 0)
        up_y = (_of(y, 5) + _of(y, 13)) / 4 + _of(y, 9) / 2 - _of(y, 0)
    reach = tl.maximum(tl.sqrt(up_x * up_x + up_y * up_y), 1e-12)
    up_x, up_y = up_x / reach, up_y / reach
    if CELLS > 0:
        centre_x, centre_y, side = _of(x, HIPS), _of(y, HIPS), 2.5 * reach
    else:
        steady = (tl.full((64,), STEADY, tl.int32) >> tl.minimum(point, 30)) & 1 == 1
        sideways, along = y * up_x - x * up_y, x * up_x + y * up_y
        left, far_right = tl.min(tl.where(steady, sideways, 1e9)), tl.max(tl.where(steady, sideways, -1e9))
        bottom, top = tl.min(tl.where(steady, along, 1e9)), tl.max(tl.where(steady, along, -1e9))
        middle, ahead = (left + far_right) / 2, (bottom + top) / 2 + 0.1 * (top - bottom)
        centre_x, centre_y = ahead * up_x - middle * up_y, ahead * up_y + middle * up_x
        side = 2 * tl.maximum(far_right - left, top - bottom)
    last = out + (crop * (POINTS + 1) + POINTS) * 6
    tl.store(last, centre_x)
    tl.store(last + 1, centre_y)
    tl.store(last + 2, side)
    tl.store(last + 3, up_x)
    tl.store(last + 4, up_y)
    tl.store(last + 5, tl.load(presence + crop).to(tl.float32))


def pack_landmarks(outputs: Mapping[str, Tensor], frames: Tensor, matrices: Tensor, size_px: int) -> Tensor:
    """For each crop: a row for each point, then one with the next square and the presence."""
    raw, world, presence = (outputs[name].contiguous() for name in ("points", "world", "presence"))
    points, heatmaps = world.shape[1] // 3, outputs.get("heatmaps", raw).contiguous()
    cells = heatmaps.shape[1] if "heatmaps" in outputs else 0
    out = torch.empty((len(raw), points + 1, 6), dtype=torch.float32, device=raw.device)
    sizes = size_px, points, raw.shape[1] // points, cells, HIPS_POINT, _STEADY_BITS
    landmarks_kernel[(len(raw),)](raw, world, presence, heatmaps, frames, matrices, out, *sizes)
    return out


def unpack_landmarks(packed: Floats) -> dict[str, Floats]:
    """One crop's rows, as the plain version gives them."""
    points, last = packed[:-1].astype(float), packed[-1].astype(float)
    columns = {"points_px": points[:, :2], "visibility": points[:, 2], "shape_m": points[:, 3:]}
    return columns | {"square": last[:5], "presence": last[5:]}
