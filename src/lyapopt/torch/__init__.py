"""PyTorch optimizers. docs/torch.md is the guide."""

from lyapopt.extras import require

require("torch", "torch")

from lyapopt.torch.optimizers import AdaptiveMomentum, AdaptiveRMSProp, QuasiNewton  # noqa: E402

__all__ = ["AdaptiveMomentum", "AdaptiveRMSProp", "QuasiNewton"]
