"""Under DistributedDataParallel every rank must see one loss, or the ranks would take different trials."""

import gc
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel


def averaging_group(params: list[Tensor]) -> Any:
    """The process group over which a wrapper averages the gradients of `params`, or None.

    A parameter does not know its wrapper, and Lightning hands us none. Asking the other ranks would hang where
    they run on their own. So look among the live objects.
    """
    if not (dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1):
        return None
    ours, covered, groups = set(params), set(), set()
    for candidate in gc.get_objects():
        if issubclass(type(candidate), DistributedDataParallel) and (shared := ours & set(candidate.parameters())):
            covered |= shared
            groups.add(candidate.process_group)
    if groups and (covered != ours or len(groups) > 1):
        raise ValueError(
            "DistributedDataParallel averages the gradients of only some params: put them all in one wrapped module"
        )
    return groups.pop() if groups else None


def averaged(values: Tensor, group: Any) -> Tensor:
    values = values / dist.get_world_size(group)
    dist.all_reduce(values, group=group)
    return values


def on_any_rank(flag: bool, device: torch.device, group: Any) -> bool:
    return flag if group is None else bool(averaged(torch.tensor(float(flag), device=device), group))
