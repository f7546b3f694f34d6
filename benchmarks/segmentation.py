"""MMTA beside global attention and non-overlapping windows, on two real frame-labelled sets.

python benchmarks/segmentation.py TABLES_FOLDER OUT_FOLDER

Three folds of subjects and three seeds. Labels are each frame's likeliest, with no decoding. Label 0 is
background: unlabelled movement in HAPT, and rest in the gestures.
"""

import json
import sys
from dataclasses import dataclass, replace
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from torch.nn import functional

from aratlive.models.phases import metrics
from aratlive.models.processes import on_all_cores
from aratlive.models.runtime.bundle import WindowLayout
from aratlive.training.mmta import MultiMembershipAttention, Segmenter, focal_loss
from aratlive.training.optimise import optimise

LAYOUTS = {
    "MMTA": WindowLayout(stride=8, memberships=3),
    "Non-overlapping windows": WindowLayout(stride=24, memberships=1),
    "Global attention": WindowLayout(stride=24, memberships=1),
}
# Tried on HAPT alone, with no streaming.
SEVERAL_SIZES, MEMBERSHIPS_BY_LAYER = "MMTA, windows of 16, 32 and 64", (2, 4, 8)
VARIANTS = {
    "MMTA, stride 4": WindowLayout(stride=4, memberships=6),
    "MMTA, window 72": WindowLayout(stride=24, memberships=3),
    "MMTA, 6 layers": WindowLayout(layers=6),
    SEVERAL_SIZES: WindowLayout(),
}
SEEDS, FOLDS, CLIP_FRAMES, BATCH = 3, 3, 192, 8
FLICKER_WEIGHT = 0.15 * 0.25  # the usual weight, scaled as the focal loss is
STEPS = {"hapt": 600, "gesture-phases": 200}
RATES_HZ = {"hapt": 5, "gesture-phases": 30}
LOOK_AHEADS = (0, 1, 2, 4, 8, 16, 32, 48)


@dataclass(frozen=True)
class Sequence:
    subject: int
    features: np.ndarray
    labels: np.ndarray


class GlobalAttention(nn.Module):
    """The same weights as a window's attention, with one window over the whole clip."""

    def __init__(self, windowed: MultiMembershipAttention) -> None:
        super().__init__()
        self.windowed = windowed

    def forward(self, frames: Tensor, valid: Tensor) -> Tensor:
        own, reach = self.windowed, self.windowed.layout.window - 1
        projected = torch.unflatten(own.project_in(frames.flatten(1, 2)), -1, (3, own.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        positions = torch.arange(query.shape[2])
        bias = own.offset_bias[:, (positions - positions[:, None]).clamp(-reach, reach) + reach]
        mask = bias + (valid.flatten(1)[:, None, None] - 1) * 1e4
        updates = functional.scaled_dot_product_attention(query, key, value, mask)
        return own.project_out(updates.transpose(1, 2).flatten(2)).reshape_as(frames)


def hapt(folder: Path) -> list[Sequence]:
    table, sequences = dict(np.load(folder / "hapt/recordings.npz")), []
    for subject, (start, stop) in zip(table["subject"], pairwise(table["offsets"]), strict=True):
        stop -= (stop - start) % 10
        samples = table["x"][start:stop].astype(np.float32).reshape(-1, 10, 6)
        features = np.concatenate([samples.mean(1), np.log(samples.std(1) + 0.01)], axis=1)
        sequences.append(Sequence(int(subject), features, table["y"][start + 5 : stop : 10].astype(int)))
    return sequences


def gestures(folder: Path) -> list[Sequence]:
    sequences, phases = [], ["Rest", "Preparation", "Stroke", "Hold", "Retraction"]
    for (subject, _), rows in pd.read_csv(folder / "gesture-phases/frames.csv.gz").groupby(
        ["subject", "recording"]
    ):
        points = rows.loc[:, "lhx":"rwz"].to_numpy(np.float32).reshape(-1, 6, 3)
        size = np.median(np.linalg.norm(points[:, 2] - points[:, 3], axis=1))
        hands = (points[:, [0, 1, 4, 5]] - np.median(points[:, 3], axis=0)) / [size, size, 0.5]
        steps = hands[:, :2] - hands[np.maximum(np.arange(len(hands)) - 3, 0), :2]
        speeds = np.log(np.linalg.norm(steps, axis=-1) + 0.01)
        features = np.column_stack(
            [hands[:, :2].reshape(-1, 6), np.arcsinh(20 * steps).reshape(-1, 6), speeds]
        )
        sequences.append(Sequence(ord(subject), features, rows["phase"].map(phases.index).to_numpy()))
    return sequences


def run(job: tuple[Path, str, str, int, int]) -> list[dict[str, float]]:
    """The figures of each held-out recording."""
    folder, name, kind, seed, fold = job
    sequences, layout = (hapt if name == "hapt" else gestures)(folder), (LAYOUTS | VARIANTS)[kind]
    unseen = sorted({s.subject for s in sequences})[fold::FOLDS]
    train = [s for s in sequences if s.subject not in unseen]
    pooled = np.concatenate([s.features for s in train])
    mean, spread = pooled.mean(0), pooled.std(0)
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    model = Segmenter(layout, features=len(mean), classes=1 + max(s.labels.max() for s in sequences))
    if kind == "Global attention":
        for layer in model.layers:
            layer.attention = GlobalAttention(layer.attention)
    elif kind == SEVERAL_SIZES:
        for layer, memberships in zip(model.layers, MEMBERSHIPS_BY_LAYER, strict=True):
            width, heads = layer.attention.project_out.in_features, layer.attention.heads
            layer.attention = MultiMembershipAttention(replace(layout, memberships=memberships), width, heads)

    def logits(clips: list[np.ndarray], noise: float = 0) -> Tensor:
        frames = -(-max(map(len, clips)) // 24) * 24
        features, valid = torch.zeros(len(clips), frames, len(mean)), torch.zeros(len(clips), frames)
        for row, clip in enumerate(clips):
            features[row, : len(clip)], valid[row, : len(clip)] = torch.tensor((clip - mean) / spread), 1
        features += noise * torch.randn(len(clips), 1, len(mean))
        return model(*(torch.unflatten(x, 1, (-1, layout.stride)) for x in (features, valid))).flatten(1, 2)

    def batch_loss() -> Tensor:
        chosen = [train[index] for index in rng.integers(len(train), size=BATCH)]
        count = CLIP_FRAMES - int(rng.integers(24))  # so that a clip may end anywhere in a window
        spans = [slice(start := int(rng.integers(len(s.labels) - count)), start + count) for s in chosen]
        found = logits([s.features[span] for s, span in zip(chosen, spans, strict=True)], 0.2)[:, :count]
        labels = np.array([s.labels[span] for s, span in zip(chosen, spans, strict=True)])
        flicker = found.log_softmax(-1).diff(dim=1).square().clamp(max=16).mean()
        return focal_loss(found.transpose(1, 2), torch.tensor(labels)).mean() + FLICKER_WEIGHT * flicker

    optimise(model, batch_loss, STEPS[name], 4e-3)
    rows = []
    for sequence in (s for s in sequences if s.subject in unseen):
        true, frames = sequence.labels, np.arange(CLIP_FRAMES, len(sequence.labels) - max(LOOK_AHEADS), 29)
        # In overlapping clips of the training length. That changes nothing for windows, and global attention
        # collapses on a recording ten times longer than any that it has seen.
        firsts = np.arange(0, len(true), CLIP_FRAMES // 2)
        with torch.no_grad():
            clips = logits([sequence.features[max(first - 48, 0) : first + 144] for first in firsts]).argmax(
                -1
            )
            found = np.concatenate(
                [clip[48 * (first > 0) :][:96] for first, clip in zip(firsts, clips.numpy(), strict=True)]
            )
            found, streamed = found[: len(true)], {}
            for ahead in LOOK_AHEADS if kind in LAYOUTS else ():
                starts = (frames + ahead + 25 - CLIP_FRAMES) // 24 * 24
                recent = [sequence.features[a : b + ahead + 1] for a, b in zip(starts, frames, strict=True)]
                streamed[ahead] = logits(recent).argmax(-1).numpy()[np.arange(len(frames)), frames - starts]
        orders = [[label for label, *_ in metrics.runs(labels)] for labels in (found, true)]
        row = {"edit": metrics.edit_score(*orders), "action_error_rate": metrics.action_error_rate(*orders)}
        row |= {
            f"f1_at_{overlap}": metrics.segmental_f1(found, true, overlap / 100) for overlap in (10, 25, 50)
        }
        row["boundary_error_ms"] = 1000 * metrics.boundary_errors(found, true).mean() / RATES_HZ[name]
        row["accuracy"] = 100 * (found == true).mean()
        row |= {f"ahead_{ahead}": 100 * (labels == true[frames]).mean() for ahead, labels in streamed.items()}
        rows.append(row | {"set": name, "attention": kind, "seed": seed})
    return rows


def main(tables: str, out: str) -> None:
    jobs = list(product([Path(tables)], STEPS, LAYOUTS, range(SEEDS), range(FOLDS)))
    jobs += product([Path(tables)], ["hapt"], VARIANTS, range(SEEDS), range(FOLDS))
    rows = pd.DataFrame([row for rows in on_all_cores(run, jobs) for row in rows])
    by_seed = rows.groupby(["set", "attention", "seed"]).mean().groupby(["set", "attention"])
    means, spreads = by_seed.mean(), by_seed.std()
    report = {
        " / ".join(key): {
            name: f"{value:.1f} ± {spreads.loc[key, name]:.1f}" for name, value in row.dropna().items()
        }
        for key, row in means.iterrows()
    }
    Path(out, "segmentation.json").write_text(
        json.dumps(report, indent=1, ensure_ascii=False) + "\n", "utf-8"
    )
    plot = Figure(figsize=(10, 4), layout="constrained")
    for axes, name in zip(plot.subplots(1, 2), STEPS, strict=True):
        for kind, marker in zip(LAYOUTS, "os^", strict=True):
            values = (table.loc[name, kind].filter(like="ahead_") for table in (means, spreads))
            axes.errorbar(
                np.divide(LOOK_AHEADS, RATES_HZ[name]), *values, marker=marker, capsize=2, label=kind
            )
        axes.set(title=name, xlabel="Look-ahead, s", ylabel="Frame accuracy, %")
        axes.grid(alpha=0.3)
        axes.legend()
    plot.savefig(Path(out, "look_ahead.png"), dpi=80)


if __name__ == "__main__":
    main(*sys.argv[1:])
