import math

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from benchmarks.libraries import dense_loss, split_params, torch_library
from lyapopt import Status
from lyapopt.torch import AdaptiveRMSProp, QuasiNewton
from lyapopt.torch.ops import DeviceOps
from lyapopt.torch.search_optimizer import SearchOptimizer
from tests.shared_data import assert_matches_reference, reference_runs, reference_setup
from tests.torch.models import X, Y, closure_for, every_kind, flat, loss_of, make_model, trained


def returning_a_float(model):
    return lambda: closure_for(model)().item()


def without_zero_grad(model):
    def closure():
        loss = loss_of(model)
        loss.backward()
        return loss

    return closure


def without_backward(model):
    return lambda: loss_of(model)


def in_chunks(model):
    def closure():
        model.zero_grad(set_to_none=False)
        parts = [loss_of(model, rows) / 2 for rows in (slice(16), slice(16, None))]
        for part in parts:
            part.backward()
        return sum(parts)

    return closure


@every_kind
@pytest.mark.parametrize("style", [returning_a_float, without_zero_grad, without_backward, in_chunks])
def test_every_style_of_closure_takes_the_same_steps(kind, style):
    model = make_model()
    optimizer = kind(model, max_iter=2)
    with torch.no_grad():
        for _ in range(5):
            optimizer.step(style(model))
    assert torch.allclose(flat(model), trained(kind, 10), rtol=0, atol=1e-11)


@pytest.mark.parametrize("run", reference_runs(short=True))
def test_the_authors_runs(run):
    net, split, start, options = reference_setup(run)
    library = torch_library()
    params = [library.array(array).requires_grad_() for array in split_params(net, start, split.X.shape[1], 1)]
    loss = dense_loss(net, library.array(split.X), library.array(split.y), library)
    result = SearchOptimizer(params, options.pop("method"), 1, None).minimize(lambda: loss(params), **options)
    assert_matches_reference(run, result.nit, result.nfev, result.fun)


def test_step_returns_the_first_loss_and_reports_the_rest():
    model = make_model()
    optimizer, before = QuasiNewton(model), loss_of(model).item()
    assert optimizer.step(closure_for(model)).item() == optimizer.loss_before == before
    assert optimizer.loss == loss_of(model).item() < before
    assert (optimizer.status, optimizer.state[model[0].weight]["n_iter"]) == (Status.MAX_STEPS, 20)
    assert optimizer.param_groups[0]["lr"] == optimizer.step_size > 0 < optimizer.trials


def test_a_closure_without_backward_pays_for_no_rejected_gradient():
    model, backward_calls = make_model(), []
    model[0].weight.register_hook(backward_calls.append)
    result = AdaptiveRMSProp(model, grow=1e4).minimize(without_backward(model), max_steps=20)
    assert len(backward_calls) == 21 < result.nfev


@pytest.mark.parametrize(
    ("make_closure", "cause"),
    [
        (lambda model: None, "needs a closure"),
        (lambda model: lambda: loss_of(model).item(), "backward"),
        (lambda model: lambda: loss_of(model).backward(), "returned None"),
        (lambda model: lambda: model(X), "one real number"),
        (lambda model: lambda: (loss_of(model), 0), "loss alone"),
        (lambda model: closure_for(model, lambda model: loss_of(model, np.random.choice(32, 8))), "resamples"),
    ],
)
def test_a_closure_that_cannot_serve_is_refused_before_any_change(make_closure, cause):
    model = make_model()
    optimizer = QuasiNewton(model)
    for _ in range(2):
        with pytest.raises(ValueError, match=cause):
            optimizer.step(make_closure(model))
    assert torch.equal(flat(model), flat(make_model()))


@every_kind
def test_resampling_inside_with_a_private_generator_is_found_out(kind):
    model, generator = make_model(), np.random.default_rng(0)
    closure, optimizer = closure_for(model, lambda model: loss_of(model, generator.choice(32, 8))), kind(model)
    with pytest.raises(ValueError, match="resamples"):
        optimizer.step(closure), optimizer.step(closure)
    with pytest.raises(ValueError, match="resamples"):
        kind(model).minimize(closure)


@every_kind
def test_nothing_is_carried_over_when_the_objective_changes(kind):
    model = make_model()
    optimizer = kind(model)
    for weight in 1, 1e3, 1e-2, 10:
        closure = closure_for(model, lambda model, weight=weight: weight * loss_of(model))
        before = closure().item()
        optimizer.step(closure)
        assert optimizer.loss_before == before
        assert optimizer.loss == closure().item() != before


@every_kind
@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_an_exception_leaves_the_last_accepted_point(kind, error):
    model, accepted = make_model(), []

    def loss(model):
        if len(accepted) == 3:
            raise error
        return loss_of(model)

    optimizer = kind(model)
    with pytest.raises(error):
        optimizer.minimize(closure_for(model, loss), callback=lambda _: accepted.append(flat(model)))
    assert torch.equal(flat(model), accepted[-1])
    optimizer.minimize(closure_for(model), max_steps=4)
    assert torch.equal(flat(model), trained(kind, 7))


@every_kind
def test_dropout_has_one_mask_a_step_and_follows_the_seed(kind):
    def masks_by_step():
        model, steps = make_model(torch.nn.Dropout(0.3)), [set()]
        model[1].register_forward_hook(lambda _, inputs, output: steps[-1].add((output == 0).numpy().tobytes()))
        kind(model).minimize(closure_for(model), max_steps=6, callback=lambda _: steps.append(set()))
        return steps[:-1]

    masks = masks_by_step()
    assert [len(step) for step in masks] == [1] * 6
    assert len(set.union(*masks)) == 6
    assert masks == masks_by_step()


@every_kind
def test_batch_norm_advances_once_a_step_and_stays_finite(kind):
    model, calls = make_model(torch.nn.BatchNorm1d(6)), []

    def loss(model):
        calls.append(1)
        return (model(X * (math.inf if len(calls) % 3 == 0 else 1)) - Y).square().mean()

    result = kind(model).minimize(closure_for(model, loss), max_steps=7)
    assert model[1].num_batches_tracked == result.nit == 7
    assert model.training and model[1].running_var.isfinite().all()


def test_each_trial_under_autocast_sees_its_own_weights():
    inside, outside = make_model(dtype=torch.float32), make_model(dtype=torch.float32)
    QuasiNewton(inside).step(closure_for(inside, torch.autocast("cpu", torch.bfloat16)(loss_of)))
    with torch.autocast("cpu", torch.bfloat16):
        QuasiNewton(outside).step(closure_for(outside))
    assert loss_of(outside).item() == pytest.approx(loss_of(inside).item(), rel=0.3)
    assert loss_of(outside) < 0.3 * loss_of(make_model())


def test_a_grad_scaler_is_refused():
    model, scaler = make_model(dtype=torch.float32), torch.amp.GradScaler("cpu")
    optimizer, closure = QuasiNewton(model), closure_for(model, lambda model: scaler.scale(loss_of(model)))
    closure()
    with pytest.raises(ValueError, match="GradScaler"):
        scaler.step(optimizer, closure)
    assert torch.equal(flat(model), flat(make_model(dtype=torch.float32)))
    assert optimizer.step(closure_for(model)) > optimizer.loss


def test_a_compiled_model_is_compiled_once():
    graphs = []
    model = torch.compile(make_model(), backend=lambda graph, inputs: graphs.append(graph) or graph.forward)
    AdaptiveRMSProp(model, max_iter=10).step(closure_for(model))
    assert len(graphs) == 1
    assert torch.equal(flat(model), trained(AdaptiveRMSProp, 10))


@every_kind
def test_a_device_is_waited_for_once_a_trial(kind, monkeypatch):
    reads = []

    class CountReads(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__ in ("item", "tolist", "__bool__", "__float__", "__int__", "__index__"):
                reads.append(function)
            return function(*args, **kwargs or {})

    monkeypatch.setattr("lyapopt.torch.driver.ops_for", lambda device: DeviceOps())
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    model = make_model()
    with CountReads():
        result = kind(model).minimize(closure_for(model), max_steps=15)
    assert len(reads) == result.nfev


def test_overfitting_small_batches_one_by_one_is_pointed_out():
    model = make_model()
    optimizer = QuasiNewton(model)
    with pytest.warns(UserWarning, match="mini-batch"):
        for first in list(range(0, 32, 4)) * 4:
            rows = slice(first, first + 4)
            optimizer.step(closure_for(model, lambda model, rows=rows: loss_of(model, rows)))


def test_gradients_left_by_another_optimizer_are_not_taken_for_the_closures():
    model = make_model()
    loss_of(model).backward()
    QuasiNewton(model, max_iter=5).step(lambda: model.zero_grad(set_to_none=False) or loss_of(model))
    assert torch.equal(flat(model), trained(QuasiNewton, 5))


def test_a_closure_without_zero_grad_goes_on_after_a_reset_a_load_or_a_freeze():
    model = make_model()
    optimizer, closure = QuasiNewton(model, max_iter=2), without_zero_grad(model)
    optimizer.step(closure)
    for change in optimizer.reset, lambda: optimizer.load_state_dict(optimizer.state_dict()), model[0].bias.detach_:
        change()
        optimizer.step(closure)
        assert optimizer.loss < optimizer.loss_before


def test_a_budget_of_evaluations_and_new_points_resume_bit_for_bit():
    def run(pause_at):
        model = make_model()
        optimizer = QuasiNewton(model, max_evals=6)
        for call in range(6):
            if call == pause_at:
                saved, optimizer = optimizer.state_dict(), QuasiNewton(model)
                optimizer.load_state_dict(saved)
            optimizer.step(closure_for(model, lambda model, call=call: loss_of(model, slice(call, call + 24))))
        return flat(model)

    assert torch.equal(run(3), run(None))


def test_habits_from_adam_are_refused_rather_than_misread():
    params = list(make_model().parameters())
    with pytest.raises(ValueError, match="weight_decay"):
        QuasiNewton([{"params": params, "weight_decay": 0.01}])
    with pytest.raises(TypeError, match="positional"):
        AdaptiveRMSProp(params, 1e-3)


def test_a_loaded_optimizer_still_finds_a_closure_that_resamples():
    model = make_model()
    optimizer = QuasiNewton(model, max_iter=1)
    for call in range(3):
        optimizer.step(closure_for(model, lambda model, call=call: loss_of(model, slice(call, None))))
    optimizer.load_state_dict(optimizer.state_dict())
    with pytest.raises(ValueError, match="same parameters"):
        optimizer.step(closure_for(model, lambda model: loss_of(model, np.random.choice(32, 16))))
