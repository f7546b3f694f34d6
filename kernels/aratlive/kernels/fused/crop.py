"""One launch from decoded frames to a network's input. The plain version is `crop.warp_crop`."""

import triton
import triton.language as tl
from torch import Tensor

# A frame's row in the table: its address, width and height, and its strides along rows, columns and colours.
FRAME_FIELDS = 6
PIXELS_A_PROGRAM = 1024


@triton.jit
def crop_kernel(
    frames: tl.tensor,
    matrices: tl.tensor,
    out: tl.tensor,
    scale: float,
    low: float,
    SIZE: tl.constexpr,
    PAD_BLACK: tl.constexpr,
    PIXELS: tl.constexpr,
) -> None:
    crop, pixel = tl.program_id(1), tl.program_id(0) * PIXELS + tl.arange(0, PIXELS)[:, None]
    frame, matrix, colour = frames + 6 * crop, matrices + 6 * crop, tl.arange(0, 4)[None, :]
    image = tl.load(frame).to(tl.pointer_type(tl.uint8))
    width, height = tl.load(frame + 1).to(tl.int32), tl.load(frame + 2).to(tl.int32)
    across, down = (pixel % SIZE) / SIZE, (pixel // SIZE) / SIZE
    x = tl.load(matrix) * across + tl.load(matrix + 1) * down + tl.load(matrix + 2)
    y = tl.load(matrix + 3) * across + tl.load(matrix + 4) * down + tl.load(matrix + 5)
    x, y = tl.minimum(tl.maximum(x, -1.0), width * 1.0), tl.minimum(tl.maximum(y, -1.0), height * 1.0)
    wanted = (pixel < SIZE * SIZE) & (colour < 3)
    total = tl.zeros((PIXELS, 4), tl.float32)
    for corner in tl.static_range(4):
        column, row = tl.floor(x).to(tl.int32) + corner % 2, tl.floor(y).to(tl.int32) + corner // 2
        weight = (1 - tl.abs(x - column)) * (1 - tl.abs(y - row))
        if PAD_BLACK:
            weight = tl.where((column >= 0) & (column < width) & (row >= 0) & (row < height), weight, 0.0)
        column, row = tl.minimum(tl.maximum(column, 0), width - 1), tl.minimum(tl.maximum(row, 0), height - 1)
        offset = row * tl.load(frame + 3) + column * tl.load(frame + 4) + colour * tl.load(frame + 5)
        total += weight * tl.load(image + offset, mask=wanted, other=0).to(tl.float32)
    tl.store(out + (crop * SIZE * SIZE + pixel) * 3 + colour, total * scale + low, mask=wanted)


def frame_row(image: Tensor, mirrored: bool = False) -> list[int]:
    """For height x width x RGB bytes with any strides. The image must outlive the launch."""
    (height, width, _), (row, column, colour) = image.shape, image.stride()
    first = image.data_ptr() + mirrored * (width - 1) * column
    return [first, width, height, row, -column if mirrored else column, colour]


def warp_crops(
    frames: Tensor, matrices: Tensor, out: Tensor, input_range: tuple[float, float], pad_black: bool
) -> None:
    """Fills `out`, crops x side x side x RGB. `matrices` maps each crop's unit square into its frame."""
    (low, high), side = input_range, out.shape[1]
    grid = triton.cdiv(side * side, PIXELS_A_PROGRAM), len(out)
    crop_kernel[grid](
        frames, matrices, out, (high - low) / 255, float(low), side, pad_black, PIXELS_A_PROGRAM
    )
