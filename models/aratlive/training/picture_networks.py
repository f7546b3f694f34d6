"""Trains the network that reads pictures."""

import logging
from itertools import chain

import numpy as np
import torch

from aratlive.models.processes import on_all_cores
from aratlive.simulation.grasp_crops import grasp_crops
from aratlive.simulation.object_crops import object_crops
from aratlive.training import export
from aratlive.training.grasp import fit_grasp
from aratlive.training.spotter import fit_spotter

log = logging.getLogger(__name__)

_OBJECT_SCENES, _SPOTTER_STEPS = 540, 12_000
_GRASP_SCENES, _GRASP_STEPS = 640, 6000


def grasp_graph() -> bytes:
    log.info("Rendering %d scenes of objects and %d of grasps.", _OBJECT_SCENES, _GRASP_SCENES)
    torch.manual_seed(0)
    crops = list(chain(*on_all_cores(object_crops, range(_OBJECT_SCENES))))
    spotter = fit_spotter(crops, _SPOTTER_STEPS, np.random.default_rng(0))
    torch.manual_seed(0)
    hands = list(chain(*on_all_cores(grasp_crops, range(_GRASP_SCENES))))
    grasp = fit_grasp(spotter, hands, _GRASP_STEPS, np.random.default_rng(0))
    return export.export_crop_network(grasp, 3)
