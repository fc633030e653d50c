import copy
import itertools

import jax
import numpy as np
import optax
import pytest
import torch

from lyapopt.jax import shuffled_adam
from lyapopt.torch import InverseSqrtLR, ReshuffledBatches, ShuffledAdam, ShuffledRMSprop
from tests.torch.models import closure_for, flat, loss_of, make_model

GRADS = np.random.default_rng(0).standard_normal((40, 3, 7)) * np.geomspace(1e-3, 10, 7)


def with_torch(make, grads=GRADS, x=None):
    x = torch.ones(3, 7, dtype=torch.float64) if x is None else x
    optimizer = make([x])
    for grad in grads:
        x.grad = torch.tensor(grad).to(x.dtype)
        optimizer.step()
        assert np.array_equal(x.grad, torch.tensor(grad).to(x.dtype))
    return x.numpy()


def with_optax(optimizer, *init, grads=GRADS):
    x = np.ones((3, 7))
    state, update = optimizer.init(x, *init), jax.jit(optimizer.update)
    for grad in grads:
        updates, state = update(grad, state, x)
        x = optax.apply_updates(x, updates)
    return np.asarray(x)


@pytest.mark.parametrize("beta1", [0.0, 0.9])
@pytest.mark.parametrize("amsgrad", [False, True])
@pytest.mark.parametrize("bias_correction", [False, True])
def test_the_fused_kernel_equals_the_core_rule_in_torch_and_jax(beta1, amsgrad, bias_correction, x64):
    settings = {
        "lr": 0.01,
        "betas": (beta1, 0.95),
        "weight_decay": 0.1,
        "amsgrad": amsgrad,
        "bias_correction": bias_correction,
    }
    fused = with_torch(lambda x: ShuffledAdam(x, **settings))
    strided = with_torch(lambda x: ShuffledAdam(x, **settings), x=torch.ones(3, 14, dtype=torch.float64)[:, ::2])
    assert strided == pytest.approx(fused, abs=1e-12)
    assert with_optax(shuffled_adam(**settings)) == pytest.approx(fused, abs=1e-12)


def test_other_libraries_conventions(x64):
    pairs = [
        (lambda x: ShuffledAdam(x, weight_decay=0.01), with_torch(torch.optim.AdamW)),
        (lambda x: ShuffledRMSprop(x, 0.01, 0.99, bias_correction=False), with_torch(torch.optim.RMSprop)),
        (
            lambda x: ShuffledRMSprop(x, 0.01, 0.9, bias_correction=False, eps_in_sqrt=True),
            with_optax(optax.rmsprop(0.01)),
        ),
    ]
    for make, expected in pairs:
        assert with_torch(make) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("beta1", [0.0, 0.5])
def test_algorithm_1_with_its_start_and_schedule(beta1, x64):
    batches, epochs = GRADS[:5], 8
    x, m, v = np.ones((3, 7)), batches.sum(0) / (1 - beta1), (batches**2).max(0) / (1 - 0.9)
    for step, grad in enumerate(GRADS):
        m, v = beta1 * m + (1 - beta1) * grad, 0.9 * v + 0.1 * grad**2
        x = x - 0.1 / np.sqrt(5 * (step // 5 + 1)) * m / np.sqrt(v)

    param = torch.ones(3, 7, dtype=torch.float64, requires_grad=True)
    optimizer = ShuffledAdam([param], lr=0.1, betas=(beta1, 0.9), eps=0)
    optimizer.initialize(lambda grad: (param * grad).sum(), torch.tensor(batches))
    scheduler = InverseSqrtLR(optimizer, 5)
    for epoch in torch.tensor(GRADS).chunk(epochs):
        for param.grad in epoch:
            optimizer.step()
        scheduler.step()
    assert param.detach().numpy() == pytest.approx(x, abs=1e-12)
    in_jax = shuffled_adam(lambda step: 0.1 / (5.0 * (step // 5 + 1).astype(float)) ** 0.5, (beta1, 0.9), 0)
    assert with_optax(in_jax, batches) == pytest.approx(x, abs=1e-12)


@pytest.mark.parametrize("beta1", [0.0, 0.9])
def test_first_steps_are_not_oversized_and_a_zero_gradient_stays_put(beta1):
    grads = GRADS[:1] * [0, 1e-30, 1, 1, 1, 1, 1]
    moved = np.abs(with_torch(lambda x: ShuffledAdam(x, 0.01, (beta1, 0.999), eps=0), grads, torch.zeros(3, 7)))
    assert (moved[:, 0] == 0).all()
    assert moved.max() == pytest.approx(0.01, rel=1e-4)


@pytest.mark.parametrize("betas", [(0, 0), (0, 0.5), (0, 0.999), (0.5, 0.3), (0.9, 0.99)])
def test_a_full_batch_converges_at_any_beta2(betas):
    """Theorems 4.1 and 4.2."""
    x, curvature = torch.tensor([1.0, -2.0, 0.5]), torch.tensor([0.1, 1, 10])
    optimizer = ShuffledAdam([x], 0.3, betas, eps=0)
    scheduler = InverseSqrtLR(optimizer, 1)
    for _ in range(1500):
        x.grad = curvature * torch.tanh(x)
        optimizer.step()
        scheduler.step()
    assert x.abs().max() < 0.02


@pytest.mark.parametrize("kind", [ShuffledRMSprop, ShuffledAdam])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_saved_state_resumes_bit_for_bit_with_float32_moments(kind, dtype, tmp_path):
    model = make_model(dtype=dtype)
    optimizer = kind(model, lr=0.02, amsgrad=True)
    for _ in range(5):
        optimizer.step(closure_for(model))
    torch.save(optimizer.state_dict(), tmp_path / "state.pt")
    twin = copy.deepcopy(model)
    resumed = kind(twin)
    resumed.load_state_dict(torch.load(tmp_path / "state.pt", weights_only=True))
    for _ in range(5):
        optimizer.step(closure_for(model)), resumed.step(closure_for(twin))
    assert torch.equal(flat(model), flat(twin))
    assert resumed.state[twin[0].bias]["second"].dtype == torch.float32
    assert loss_of(model) < loss_of(make_model())


def test_complex_and_sparse_follow_the_plain_path():
    plain, complex_, sparse = torch.zeros(3, 2), torch.zeros(3, dtype=torch.complex64), torch.zeros(3, 2)
    optimizer = ShuffledAdam([plain, complex_, sparse], lr=0.1)
    for grad in torch.tensor(GRADS[:, :, -2:], dtype=torch.float32):
        plain.grad, complex_.grad, sparse.grad = grad, torch.view_as_complex(grad.clone()), grad.to_sparse()
        optimizer.step()
    assert torch.allclose(torch.view_as_real(complex_), plain, atol=1e-5) and torch.allclose(sparse, plain, atol=1e-5)


def test_ten_samples_in_batches_of_three_resume_mid_epoch():
    def stream(sampler, count):
        loader = torch.utils.data.DataLoader(range(10), batch_sampler=sampler)
        return [batch.tolist() for batch in itertools.islice(itertools.chain(loader, loader, loader, loader), count)]

    whole = stream(ReshuffledBatches(10, 3, seed=4), 12)
    epochs = [tuple(itertools.chain(*whole[first : first + 4])) for first in (0, 4, 8)]
    assert len(set(epochs)) == 3 and all(sorted(epoch) == list(range(10)) for epoch in epochs)
    paused, resumed = ReshuffledBatches(10, 3, seed=4), ReshuffledBatches(10, 3)
    before = stream(paused, 6)
    resumed.load_state_dict(paused.state_dict())
    assert before + stream(resumed, 6) == whole


def test_bad_settings_are_named_and_a_large_beta1_is_allowed():
    params = [torch.zeros(1)]
    for setting in {"lr": -1}, {"beta2": 1}, {"eps": -1}, {"weight_decay": -1}:
        with pytest.raises(ValueError, match=next(iter(setting))):
            ShuffledRMSprop(params, **setting)
    with pytest.warns(UserWarning, match="beta1 exceeds"):
        ShuffledAdam(params, betas=(0.95, 0.8))
    with pytest.raises(ValueError, match="betas"):
        ShuffledAdam(params, betas=0.9)
    with pytest.raises(ValueError, match="not from"):
        ShuffledAdam(params).load_state_dict(torch.optim.Adam(params).state_dict())


def test_the_state_of_another_model_is_refused_and_changes_nothing():
    small, large = torch.nn.Linear(1, 1), torch.nn.Linear(4, 3)
    saving, loading = ShuffledAdam(small, lr=0.5), ShuffledAdam(large)
    small(torch.ones(1)).backward()
    saving.step()
    with pytest.raises(ValueError, match="another model"):
        loading.load_state_dict(saving.state_dict())
    assert (loading.param_groups[0]["lr"], len(loading.state)) == (1e-3, 0)
