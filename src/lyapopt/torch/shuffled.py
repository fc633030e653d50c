"""Algorithm 1 of Shi et al. as closure-free optimizers."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from lyapopt.core import checks
from lyapopt.core.shuffled import (
    UNCORRECTED,
    Moments,
    Shuffled,
    bias_corrections,
    checked,
    descended,
    initial_moments,
    shuffled_step,
)
from lyapopt.torch.layout import as_dense, as_real
from lyapopt.torch.ops import DeviceOps
from lyapopt.torch.search_optimizer import Params

STATE_VERSION = 1
_ELEMENTWISE: Any = DeviceOps()
_FUSED_DTYPES = (torch.float32, torch.float64)


class _ShuffledOptimizer(torch.optim.Optimizer):
    def __init__(self, params: Params, **settings: Any) -> None:
        tensors = params.parameters() if isinstance(params, torch.nn.Module) else params
        super().__init__(tensors, settings | {"version": STATE_VERSION})

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        group = self.defaults | param_group
        checked(_rule(group))
        for name in ("lr", "weight_decay"):
            checks.real(name, group[name], 0, closed=True)
        super().add_param_group(param_group)

    def initialize(self, batch_loss: Callable[[Any], Tensor], batches: Iterable[Any]) -> None:
        """The paper's start, from one pass: `batch_loss(batch)` returns a batch's loss. It replaces bias correction."""
        trained = [(param, group) for group in self.param_groups for param in group["params"] if param.requires_grad]
        seen: dict[int, tuple[Tensor, Tensor]] = {}
        for batch in batches:
            with torch.enable_grad():
                grads = torch.autograd.grad(batch_loss(batch), [param for param, _ in trained], allow_unused=True)
            for index, grad in enumerate(grads):
                if grad is not None:
                    grad = _wide_real(grad)
                    total, largest = seen.get(index) or (torch.zeros_like(grad), torch.zeros_like(grad))
                    seen[index] = total + grad, torch.maximum(largest, grad * grad)
        if not seen or not all(largest.isfinite().all() for _, largest in seen.values()):
            raise ValueError("batches must not be empty, and every batch's gradient must be finite")
        for index, (total, largest) in seen.items():
            param, group = trained[index]
            self.state[param] = _new_state(
                param, UNCORRECTED, initial_moments(_rule(group), total, largest), _rule(group)
            )

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        for group in self.param_groups:
            rule, fused = _rule(group), []
            # The kernel has eps outside the root, and cannot hold a coordinate still whose momentum is not zero.
            fusable = not rule.eps_in_sqrt and (rule.eps > 0 or rule.beta1 == 0)
            for param in group["params"]:
                if (grad := param.grad) is None:
                    continue
                state = self.state[param]
                if not state:
                    state.update(_new_state(param, 0.0 if group["bias_correction"] else UNCORRECTED, None, rule))
                if rule.beta1 and "first" not in state:  # a scheduler has switched momentum on
                    state["first"] = torch.zeros_like(state["second"])
                if fusable and _kernel_takes(param, grad, state["second"]):
                    fused.append((param, grad, state))
                else:
                    _core_step(rule, group, param, state)
            if fused:
                _fused_step(rule, group, fused)
        return loss

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        saved_groups = state_dict["param_groups"]
        if set(self.defaults) - {"differentiable", *saved_groups[0]}:
            raise ValueError(f"state_dict is not from lyapopt's {type(self).__name__}")
        checks.version("state_dict", saved_groups[0]["version"], STATE_VERSION)
        keys, params = (
            [p for group in groups for p in group["params"]] for groups in (saved_groups, self.param_groups)
        )
        states = {
            param: {name: _restored(name, saved, param) for name, saved in state_dict["state"][key].items()}
            for key, param in zip(keys, params, strict=False)  # torch names a difference in length
            if key in state_dict["state"]
        }
        super().load_state_dict(state_dict)
        # Torch has cast the moments to each parameter's dtype, or left them shared with the saved ones.
        self.state.update(states)


class ShuffledAdam(_ShuffledOptimizer):
    """Adam as Shi et al. analyse it. Its theorems need a new order each epoch, and a step that decays.

        m' = beta1 m + (1 - beta1) g        v' = beta2 v + (1 - beta2) g^2        x' = x - lr m' / (sqrt(v') + eps)

    Args:
        eps: may be zero. A coordinate with v = 0 then stays put.
        weight_decay: decoupled, as in AdamW.
        amsgrad: divide by the largest v so far.
        bias_correction: for moments that start from zero, that is, without `initialize`.
        eps_in_sqrt: divide by sqrt(v' + eps), as `optax.rmsprop` does.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        *,
        bias_correction: bool = True,
        eps_in_sqrt: bool = False,
    ) -> None:
        settings = {"amsgrad": amsgrad, "bias_correction": bias_correction, "eps_in_sqrt": eps_in_sqrt}
        super().__init__(params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, **settings)


class ShuffledRMSprop(_ShuffledOptimizer):
    """`ShuffledAdam` with beta1 = 0. It keeps one tensor for each parameter."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        *,
        bias_correction: bool = True,
        eps_in_sqrt: bool = False,
    ) -> None:
        settings = {"amsgrad": amsgrad, "bias_correction": bias_correction, "eps_in_sqrt": eps_in_sqrt}
        super().__init__(params, lr=lr, beta2=beta2, eps=eps, weight_decay=weight_decay, **settings)


def _rule(group: dict[str, Any]) -> Shuffled:
    beta1, beta2 = (0.0, group["beta2"]) if "beta2" in group else checks.pair("betas", group["betas"])
    return Shuffled(beta1, beta2, group["eps"], group["amsgrad"], group["eps_in_sqrt"])


def _wide_real(tensor: Tensor) -> Tensor:
    """Dense, with complex numbers as pairs, and half precision as float32: in bfloat16, 1 x 0.999 is 1."""
    tensor = as_real(as_dense(tensor))
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _new_state(param: Tensor, steps: float, moments: Moments | None, rule: Shuffled) -> dict[str, Tensor]:
    names = ["first"] * (rule.beta1 > 0) + ["second"] + ["peak"] * rule.amsgrad
    state = {name: torch.zeros_like(_wide_real(param.detach())) for name in names}
    for name in names if moments is not None else ():
        state[name].copy_(getattr(moments, name))
    return state | {"step": torch.tensor(steps, dtype=torch.float32, device=param.device)}


def _restored(name: str, saved: Tensor, param: Tensor) -> Tensor:
    if name == "step":
        return saved.to(param.device, copy=True)
    like = _wide_real(param.detach())
    if saved.shape != like.shape:
        raise ValueError(f"state_dict is of another model: it has shape {tuple(saved.shape)} for {tuple(like.shape)}")
    return torch.empty_like(like).copy_(saved)


def _kernel_takes(param: Tensor, grad: Tensor, moment: Tensor) -> bool:
    """The kernel walks the tensors' memory in order, so they must be dense and laid out alike."""
    return (
        (param.is_cpu or param.is_cuda)
        and param.dtype in _FUSED_DTYPES
        and grad.layout is torch.strided
        and param.dtype == moment.dtype
        and param.stride() == grad.stride() == moment.stride()
    )


def _fused_step(rule: Shuffled, group: dict[str, Any], items: list[tuple[Tensor, Tensor, dict[str, Tensor]]]) -> None:
    params, grads, states = map(list, zip(*items, strict=True))
    # With no momentum the first moment is the gradient, which saves a tensor. The least eps keeps 0 / 0 away.
    firsts = [state["first"] for state in states] if rule.beta1 else grads
    eps = rule.eps or max(torch.finfo(param.dtype).tiny for param in params) ** 0.5
    adamw(
        params,
        grads,
        firsts,
        [state["second"] for state in states],
        [state["peak"] for state in states] if rule.amsgrad else [],
        [state["step"] for state in states],
        fused=True,
        amsgrad=rule.amsgrad,
        beta1=float(rule.beta1),
        beta2=float(rule.beta2),
        lr=group["lr"],
        weight_decay=group["weight_decay"],
        eps=eps,
        maximize=False,
    )


def _core_step(rule: Shuffled, group: dict[str, Any], param: Any, state: dict[str, Tensor]) -> None:
    state["step"] += 1
    steps = state["step"].item() if param.is_cpu else state["step"]
    old = Moments(state.get("first", 0.0), state["second"], state.get("peak"))
    new, descent = shuffled_step(
        _ELEMENTWISE, rule, old, _wide_real(param.grad), group["lr"], bias_corrections(rule, steps)
    )
    for name in state.keys() & Moments._fields:
        state[name].copy_(getattr(new, name))
    as_real(param).copy_(descended(_wide_real(param), descent, group["lr"], group["weight_decay"]))
