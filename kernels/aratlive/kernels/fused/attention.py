"""MMTA's attention without materialising the windows. The plain version is `attention.window_attention`.

A query's score against a key is the same in every window that holds both, so it is computed once. Only the
normalisation differs, and the windows' weights are averaged before they meet the values.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def attention_kernel(
    projected: tl.tensor,
    offset_bias: tl.tensor,
    valid: tl.tensor,
    out: tl.tensor,
    frames: int,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    STRIDE: tl.constexpr,
    MEMBERSHIPS: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    first, head, start = tl.program_id(0) * QUERIES, tl.program_id(1), tl.program_id(2).to(tl.int64) * frames
    window: tl.constexpr = STRIDE * MEMBERSHIPS
    query_at, key_at = first + tl.arange(0, QUERIES)[:, None], first - window + STRIDE + tl.arange(0, KEYS)
    channel, real_key = head * WIDTH + tl.arange(0, WIDTH)[None, :], (key_at >= 0) & (key_at < frames)
    query = tl.load(projected + (start + query_at) * 3 * HEADS * WIDTH + channel, query_at < frames, 0)
    keys = projected + ((start + key_at[:, None]) * 3 + 1) * HEADS * WIDTH + channel
    key, value = tl.load(keys, real_key[:, None], 0), tl.load(keys + HEADS * WIDTH, real_key[:, None], 0)
    offset = key_at[None, :] - query_at
    bias = tl.load(offset_bias + head * (2 * window - 1) + offset + window - 1, tl.abs(offset) < window, 0)
    hidden = (1 - tl.load(valid + start + key_at, real_key, 0).to(tl.float32)) * -1e4
    scores = tl.dot(query, tl.trans(key), input_precision="ieee") * WIDTH**-0.5 + bias + hidden[None, :]
    weights = tl.zeros((QUERIES, KEYS), tl.float32)
    for earlier in tl.static_range(MEMBERSHIPS):
        place = key_at[None, :] - (query_at // STRIDE - earlier) * STRIDE
        own = tl.where((place >= 0) & (place < window), scores, -1e9)
        own = tl.exp(own - tl.max(own, 1)[:, None])
        weights += own / (MEMBERSHIPS * tl.sum(own, 1)[:, None])
    update = tl.dot(weights.to(value.dtype), value, input_precision="ieee")
    tl.store(out + (start + query_at) * HEADS * WIDTH + channel, update, query_at < frames)


def window_attention(
    projected: Tensor, offset_bias: Tensor, valid: Tensor, stride: int, memberships: int
) -> Tensor:
    """The stride and each head's width must be powers of two, and the width at least 16."""
    batch, frames, _, heads, width = projected.shape
    out = torch.empty((batch, frames, heads, width), dtype=projected.dtype, device=projected.device)
    queries = max(32, stride)
    keys = triton.next_power_of_2(queries + 2 * stride * (memberships - 1))
    inputs = (part.contiguous() for part in (projected, offset_bias, valid))
    attention_kernel[triton.cdiv(frames, queries), heads, batch](
        *inputs, out, frames, heads, width, stride, memberships, queries, keys
    )
    return out
