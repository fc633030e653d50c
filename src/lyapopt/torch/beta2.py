"""The beta2 finder for a torch model, with the user's own optimizer and scheduler."""

import inspect
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

from lyapopt.core import checks
from lyapopt.torch.epochs import ReshuffledBatches, is_per_step
from lyapopt.torch.shuffled import ShuffledRMSprop

if TYPE_CHECKING:
    from lyapopt.beta2.report import Beta2Report

CURVE_POINTS = 32


def find_beta2(
    make_model: Callable[[], torch.nn.Module],
    loss_fn: Callable[[Any, Any], Tensor],
    dataset: Any,
    *,
    batch_size: int,
    epochs: int,
    make_optimizer: Callable[..., torch.optim.Optimizer] = ShuffledRMSprop,
    make_scheduler: Callable[[torch.optim.Optimizer], Any] | None = None,
    interval: str = "epoch",
    validation: Any = None,
    **search: Any,
) -> "Beta2Report":
    """Train fresh models at several values of beta2, and report which diverge and which train best.

    Args:
        make_model: returns a new model, on the device to train on. It is called after the run's seed is set.
        loss_fn: `loss_fn(model(inputs), targets)`, a mean over the batch.
        dataset, validation: a map-style Dataset of (inputs, targets), or a pair of tensors.
        make_optimizer: `make_optimizer(params)`, as in your own run: its beta2 is taken as `current`, and is then
            replaced. Or `make_optimizer(params, beta2)`.
        make_scheduler: `make_scheduler(optimizer)`. It steps after each `interval`, "epoch" or "step".
        search: passed on to `lyapopt.find_beta2`: seeds, max_runs, current, n_jobs, out, progress.
    """
    from lyapopt.beta2.finder import find_beta2
    from lyapopt.beta2.random_state import preserved_random_state

    if isinstance(make_model, torch.nn.Module):
        raise ValueError("make_model must be a function that returns a new model, not a model")
    batch_size, epochs = checks.count("batch_size", batch_size, 1), checks.count("epochs", epochs, 1)
    data = _as_dataset("dataset", dataset), None if validation is None else _as_dataset("validation", validation)
    train = Trainer(
        make_model, loss_fn, *data, batch_size, epochs, make_optimizer, make_scheduler, is_per_step(interval)
    )
    with preserved_random_state():
        first, second = make_model(), make_model()
        if set(first.parameters()) & {param for param in second.parameters() if param.requires_grad}:
            raise ValueError("make_model must return a new model each time: use copy.deepcopy(model)")
        optimizer = train.optimizer(first, None)
    group = optimizer.param_groups[0]
    if not _takes_beta2(make_optimizer) and make_optimizer is not ShuffledRMSprop:
        search.setdefault("current", group["betas"][1] if "betas" in group else group[_beta2_key(group)])
    conditions = {
        "optimizer": type(optimizer).__name__,
        "lr": float(group["lr"]),
        "batch size": batch_size,
        "epochs": epochs,
    }
    del first, second, optimizer, group
    return find_beta2(train, conditions=conditions, **search)


@dataclass(frozen=True)
class Trainer:
    make_model: Callable[[], torch.nn.Module]
    loss_fn: Callable[[Any, Any], Tensor]
    dataset: Any
    validation: Any
    batch_size: int
    epochs: int
    make_optimizer: Callable[..., torch.optim.Optimizer]
    make_scheduler: Callable[[torch.optim.Optimizer], Any] | None = None
    schedule_each_step: bool = False

    def __call__(self, beta2: float, seed: int) -> Iterator[Any]:
        """Yields the mean loss of each stretch of training; with the last, the validation loss."""
        from lyapopt.beta2.random_state import seed_everything

        seed_everything(seed)
        model = self.make_model().train()
        optimizer = self.optimizer(model, beta2)
        scheduler = self.make_scheduler and self.make_scheduler(optimizer)
        sampler = ReshuffledBatches(len(self.dataset), self.batch_size, seed)
        steps, losses, level = self.epochs * len(sampler), [], math.inf
        for _ in range(self.epochs):
            for loss in self._losses(model, self.dataset, sampler):
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                losses.append(loss.detach())
                done = sampler.batches_done
                if done * CURVE_POINTS // steps > (done - 1) * CURVE_POINTS // steps:
                    level, losses = torch.stack(losses).double().mean().item(), []
                    yield (level, self._validate(model)) if done == steps and self.validation is not None else level
                if scheduler and done < steps and (self.schedule_each_step or done % len(sampler) == 0):
                    scheduler.step(*[level] * isinstance(scheduler, torch.optim.lr_scheduler.ReduceLROnPlateau))

    def optimizer(self, model: torch.nn.Module, beta2: float | None) -> torch.optim.Optimizer:
        if _takes_beta2(self.make_optimizer):
            return self.make_optimizer(model.parameters(), 0.999 if beta2 is None else beta2)
        optimizer = self.make_optimizer(model.parameters())
        for group in optimizer.param_groups if beta2 is not None else ():
            key = _beta2_key(group)
            group[key] = (group[key][0], beta2, *group[key][2:]) if key == "betas" else beta2
        return optimizer

    def _losses(self, model: torch.nn.Module, dataset: Any, sampler: ReshuffledBatches) -> Iterator[Tensor]:
        device = next(model.parameters()).device
        plain = type(dataset) is TensorDataset  # it takes a whole batch of indices at once
        batches = (
            (dataset[torch.tensor(rows)] for rows in sampler) if plain else DataLoader(dataset, batch_sampler=sampler)
        )
        for inputs, targets in batches:
            yield self.loss_fn(model(inputs.to(device)), targets.to(device))

    @torch.no_grad()
    def _validate(self, model: torch.nn.Module) -> float:
        size = len(self.validation)
        losses = [
            loss.item()
            for loss in self._losses(model.eval(), self.validation, ReshuffledBatches(size, self.batch_size))
        ]
        return (
            sum(loss * min(self.batch_size, size - index * self.batch_size) for index, loss in enumerate(losses)) / size
        )


def _as_dataset(name: str, data: Any) -> Any:
    if isinstance(data, tuple):
        data = TensorDataset(*map(torch.as_tensor, data))
    if not hasattr(data, "__getitem__") or len(data) == 0 or len(data[0]) != 2:
        raise ValueError(
            f"{name} must be a non-empty Dataset of (inputs, targets), or a pair of tensors; not a DataLoader"
        )
    return data


def _takes_beta2(make_optimizer: Callable[..., Any]) -> bool:
    parameters = list(inspect.signature(make_optimizer).parameters.values())[1:2]
    return any(p.name == "beta2" or (p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD) for p in parameters)


def _beta2_key(group: dict[str, Any]) -> str:
    for key in ("betas", "beta2", "alpha"):
        if key in group:
            return key
    raise ValueError("the optimizer has no betas, beta2 or alpha: let make_optimizer take (params, beta2)")
