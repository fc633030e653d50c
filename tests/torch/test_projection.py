import copy

import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist

from lyapopt.torch import project_paths, snapshot


def random_path(start, count, seed):
    moves = torch.randn(count, len(start), dtype=start.dtype, generator=torch.Generator().manual_seed(seed))
    return [start, *(start + moves.cumsum(0))]


def test_the_plane_holds_the_start_and_both_ends_and_the_loss_is_that_of_its_points():
    model = torch.nn.Linear(5, 2).double()
    start = snapshot(model)
    paths = {"a": random_path(start, 4, 0), "b": random_path(start, 6, 1)}
    result = project_paths(model, lambda: (snapshot(model) - paths["b"][-1]).square().sum(), paths, resolution=5)
    a, b = result.paths.values()
    assert pdist([a[0], a[-1], b[-1]]) == pytest.approx(pdist(torch.stack([start, paths["a"][-1], paths["b"][-1]])))
    assert result.losses == pytest.approx((result.x - b[-1, 0]) ** 2 + (result.y[:, None] - b[-1, 1]) ** 2)
    lengths = [(point - start).norm().item() for point in paths["a"]]
    assert np.hypot(np.hypot(*a.T), result.distances["a"]) == pytest.approx(lengths)
    assert result.plot().axes[0].get_legend().get_texts()[1].get_text() == "b"


def test_one_path_gets_its_nearest_plane_and_ends_before_it_blows_up():
    model = torch.nn.Linear(5, 2)
    first, second = torch.eye(12)[:2]
    path = [snapshot(model) + t * first + t * t * second for t in (0, 1, 2, 3, torch.inf, 5)]
    result = project_paths(model, lambda: 1.0, {"$only_$": path}, resolution=2)
    assert result.distances["$only_$"] == pytest.approx(np.zeros(4), abs=1e-5)
    result.plot().canvas.draw()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_model_and_the_generator_are_left_as_they_were_even_after_an_error(dtype):
    model = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3), torch.nn.Dropout()).to(dtype)
    model[0].bias.requires_grad = False
    x, draws = torch.randn(8, 3, dtype=dtype, requires_grad=True), []
    before, generator = copy.deepcopy(model.state_dict()), torch.get_rng_state()

    def loss():
        draws.append(torch.rand(()).item())
        (slope,) = torch.autograd.grad(model(x).square().sum(), x, create_graph=True)
        return slope.square().mean() + 1 / (5 - len(draws))

    with pytest.raises(ZeroDivisionError):
        project_paths(model, loss, {"a": random_path(snapshot(model), 3, 0)})
    assert len(set(draws)) == 1
    assert all(torch.equal(before[name], tensor) for name, tensor in model.state_dict().items())
    assert torch.equal(generator, torch.get_rng_state())


@pytest.mark.parametrize(
    ("paths", "message"),
    [({}, "dictionary"), ({"a": [torch.zeros(2)]}, "of 3 numbers"), ({"a": [torch.ones(3)] * 4}, "one line")],
)
def test_bad_paths_are_named(paths, message):
    with pytest.raises(ValueError, match=message):
        project_paths(torch.nn.Linear(2, 1), lambda: 0.0, paths)
