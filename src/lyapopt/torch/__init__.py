"""PyTorch optimizers. docs/torch.md is the guide."""

from lyapopt.extras import require

require("torch", "torch")

from lyapopt.torch.beta2 import find_beta2
from lyapopt.torch.epochs import InverseSqrtLR, ReshuffledBatches
from lyapopt.torch.optimizers import AdaptiveMomentum, AdaptiveRMSProp, QuasiNewton
from lyapopt.torch.projection import Projection, project_paths, snapshot
from lyapopt.torch.shuffled import ShuffledAdam, ShuffledRMSprop

__all__ = [
    "AdaptiveMomentum",
    "AdaptiveRMSProp",
    "InverseSqrtLR",
    "Projection",
    "QuasiNewton",
    "ReshuffledBatches",
    "ShuffledAdam",
    "ShuffledRMSprop",
    "find_beta2",
    "project_paths",
    "snapshot",
]
