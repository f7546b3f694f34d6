"""Exports a pretrained video or image model as the appearance network."""

import torch
from torch import Tensor, nn

from aratlive.models.errors import InputError, SetupError
from aratlive.models.experts.appearance import SIDE_PX
from aratlive.training.export import export_network

_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_IMAGE_FRAMES = 2
_SUPPORTED = ("videomae", "dinov2")


class Backbone(nn.Module):
    """From 1 x frames x height x width x RGB bytes, to the mean of the model's output tokens."""

    def __init__(self, name_or_folder: str) -> None:
        super().__init__()
        try:
            from transformers import AutoModel
        except ImportError as error:
            raise SetupError(
                "--appearance needs transformers: install aratlive's `appearance` extra."
            ) from error
        try:
            self.model = AutoModel.from_pretrained(
                name_or_folder, use_safetensors=True, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load the appearance model {name_or_folder!r}: {error}") from error
        config = self.model.config
        if config.model_type not in _SUPPORTED:
            raise InputError(f"{name_or_folder!r} is a {config.model_type} model. Use VideoMAE or DINOv2.")
        self._is_video = config.model_type == "videomae"
        self.frames: int = config.num_frames if self._is_video else _IMAGE_FRAMES
        self._side_px: int = config.image_size if self._is_video else SIDE_PX

    def forward(self, clip: Tensor) -> Tensor:
        pictures = (clip[0].float() / 255 - torch.tensor(_IMAGENET_MEAN)) / torch.tensor(_IMAGENET_SPREAD)
        pictures = nn.functional.interpolate(pictures.permute(0, 3, 1, 2), self._side_px, mode="bilinear")
        tokens: Tensor = self.model(
            pixel_values=pictures[None] if self._is_video else pictures
        ).last_hidden_state
        return tokens.mean((0, 1))[None]


def export_backbone(model: Backbone) -> bytes:
    return export_network(
        model, {"clip": torch.zeros(1, model.frames, SIDE_PX, SIDE_PX, 3, dtype=torch.uint8)}
    )
