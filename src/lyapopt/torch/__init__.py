"""PyTorch optimizers. docs/torch.md is the guide."""

from lyapopt.extras import require

require("torch", "torch")

from lyapopt.torch.beta2 import find_beta2
from lyapopt.torch.epochs import InverseSqrtLR, ReshuffledBatches
from lyapopt.torch.optimizers import AdaptiveMomentum, AdaptiveRMSProp, QuasiNewton
from lyapopt.torch.shuffled import ShuffledAdam, ShuffledRMSprop

__all__ = [
    "AdaptiveMomentum",
    "AdaptiveRMSProp",
    "InverseSqrtLR",
    "QuasiNewton",
    "ReshuffledBatches",
    "ShuffledAdam",
    "ShuffledRMSprop",
    "find_beta2",
]
