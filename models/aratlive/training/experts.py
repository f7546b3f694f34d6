"""The experts on the task, each phase and each element, over any set of sources; and their training."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from aratlive.models.arrays import Floats
from aratlive.models.experts.evidence import Beliefs, Evidence
from aratlive.models.experts.family import to_beliefs
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.vocabulary import SCORED_PHASES, SCORES, SUBSCALES
from aratlive.training.export import saved_weights
from aratlive.training.optimise import optimise
from aratlive.training.saft import Saft, ordinal_focal_loss
from aratlive.training.sources import SourceProjections, element_loss, score_loss

_WIDTH, _BATCH = 96, 48
_SOURCE_DROPOUT, _ELEMENT_WEIGHT = 0.04, 2.0
_FINE_TUNING_RATE = 0.1  # of the usual; faster, and a site's few trials are learned by heart


class PhaseExperts(nn.Module):
    """A phase's score and elements come from that phase's tokens alone, so they are ready when it ends."""

    outputs = ("task", "phases", "elements")

    def __init__(self, tokens: Mapping[str, Floats]) -> None:
        super().__init__()
        phases = len(SCORED_PHASES)
        self.sources = SourceProjections(tokens, _WIDTH)
        self.context = nn.Parameter(0.2 * torch.randn(len(SUBSCALES), phases * _WIDTH))
        self.body = nn.Sequential(
            nn.ReLU(), nn.Dropout(0.15), nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Dropout(0.15)
        )
        self.shared_head = nn.Linear(_WIDTH, SCORES + len(Element))
        self.own_heads = nn.Parameter(torch.zeros(phases, _WIDTH, SCORES + len(Element)))
        self.task_head = nn.Sequential(nn.Linear(phases * _WIDTH, 32), nn.ReLU(), nn.Linear(32, SCORES))

    def forward(self, tokens: Tensor, present: Tensor, subscale: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        joined = (self.sources(tokens) * present[..., None]).sum(2)
        hidden = self.body(joined + (subscale @ self.context).reshape_as(joined))
        logits = self.shared_head(hidden) + (hidden.transpose(0, 1) @ self.own_heads).transpose(0, 1)
        task = self.task_head((hidden * present.amax(-1, keepdim=True)).flatten(1))
        return task, logits[..., :SCORES], logits[..., SCORES:]


ExpertNetwork = Saft | PhaseExperts
_ARCHITECTURES: dict[str, type[ExpertNetwork]] = {"saft": Saft, "by_phase": PhaseExperts}


@dataclass(frozen=True)
class TrainingJob:
    """What one expert is trained on. With `start`, an exported expert, it is fine-tuned from that."""

    architecture: str  # a key of `_ARCHITECTURES`
    sources: list[str]
    evidence: Evidence
    targets: Beliefs
    steps: int
    start: bytes | None = None


def fit_expert(job: TrainingJob) -> ExpertNetwork:
    torch.manual_seed(0)
    rng, evidence = np.random.default_rng(0), job.evidence
    model = _ARCHITECTURES[job.architecture]({name: evidence.tokens[name] for name in job.sources})
    if job.start is not None:
        _load_weights(model, job.start)
    tokens, present, subscale = map(torch.from_numpy, evidence.network_inputs(job.sources).values())
    task, phases, elements = (torch.tensor(level, dtype=torch.float32) for level in job.targets.levels)
    phases[present.amax(-1) == 0] = elements[present.amax(-1) == 0] = torch.nan
    usable = np.flatnonzero(evidence.present(job.sources).any(axis=(1, 2)))

    def batch_loss() -> Tensor:
        rows = torch.from_numpy(rng.choice(usable, _BATCH))
        kept = torch.rand(_BATCH, 1, len(job.sources)) > _SOURCE_DROPOUT
        logits = model(tokens[rows], present[rows] * kept, subscale[rows])
        by_score = ordinal_focal_loss if isinstance(model, Saft) else score_loss
        by_phase = by_score(logits[1], phases[rows]) + _ELEMENT_WEIGHT * element_loss(
            logits[2], elements[rows]
        )
        return by_score(logits[0], task[rows]) + 2 * by_phase

    rate = (1.5e-3 if isinstance(model, Saft) else 3e-3) * (1 if job.start is None else _FINE_TUNING_RATE)
    if len(usable):
        optimise(model, batch_loss, job.steps, rate)
    return model.eval()


@torch.no_grad()
def expert_beliefs(model: ExpertNetwork, sources: list[str], evidence: Evidence) -> Beliefs:
    outputs = model(*map(torch.from_numpy, evidence.network_inputs(sources).values()))
    return to_beliefs(dict(zip(model.outputs, (x.numpy() for x in outputs), strict=True)), evidence, sources)


def _load_weights(model: ExpertNetwork, graph: bytes) -> None:
    missing = model.load_state_dict(saved_weights(graph, model), strict=False).missing_keys
    for name, projection in model.sources.items():
        if f"sources.{name}.weight" in missing:  # a new source starts out adding next to nothing
            projection.get_parameter("weight").data *= 0.1
    assert all(key.startswith("sources.") for key in missing), missing
