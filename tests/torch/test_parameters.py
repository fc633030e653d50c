import copy
import io
import pickle

import pytest
import torch

from lyapopt import Status
from lyapopt.torch import AdaptiveMomentum, AdaptiveRMSProp, QuasiNewton
from tests.torch.models import closure_for, every_kind, flat, loss_of, make_model, trained


def through_state_dict(model, optimizer):
    file = io.BytesIO()
    torch.save([model.state_dict(), optimizer.state_dict()], file)
    weights, state = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    model = make_model(dtype=model[0].weight.dtype)
    optimizer = type(optimizer)(model)
    optimizer.load_state_dict(state)
    model.load_state_dict(weights)
    return model, optimizer


@every_kind
@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
@pytest.mark.parametrize(
    "clone",
    [through_state_dict, lambda *both: copy.deepcopy(both), lambda *both: pickle.loads(pickle.dumps(both))],
    ids=["state_dict", "deepcopy", "pickle"],
)
def test_a_copy_resumes_bit_for_bit(kind, dtype, clone):
    model = make_model(dtype=dtype)
    optimizer = kind(model, max_iter=4)
    optimizer.step(closure_for(model))
    twin, twin_optimizer = clone(model, optimizer)
    optimizer.step(closure_for(model))
    twin_optimizer.step(closure_for(twin))
    assert torch.equal(flat(model), flat(twin))


def test_a_state_that_does_not_fit_is_refused_and_nothing_is_lost():
    model, other = make_model(), torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.Linear(2, 1)).double()
    optimizer, others = QuasiNewton(model, max_iter=3), [QuasiNewton(other), AdaptiveRMSProp(make_model())]
    optimizer.step(closure_for(model))
    others[0].step(closure_for(other))
    for source, cause in zip(others, ("another size", "not from"), strict=True):
        with pytest.raises(ValueError, match=cause):
            optimizer.load_state_dict(source.state_dict())
    optimizer.step(closure_for(model))
    assert torch.equal(flat(model), trained(QuasiNewton, 6))


@every_kind
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_has_a_float32_memory(kind, dtype):
    model = make_model(dtype=dtype)
    optimizer = kind(model)
    optimizer.minimize(closure_for(model), max_steps=100)
    assert loss_of(model) < 0.8 * loss_of(make_model())
    saved = optimizer.state_dict()["state"]["run"].values()
    assert {value.dtype for value in saved if isinstance(value, torch.Tensor)} == {torch.float32}


@every_kind
def test_groups_share_one_search_and_untouched_tensors_stay(kind):
    model, unused, frozen = make_model(), torch.rand(4, dtype=torch.float64).requires_grad_(), torch.rand(2)
    copies = unused.clone(), frozen.clone()
    optimizer = kind([{"params": model[0].parameters()}, {"params": [unused, frozen]}], max_iter=8)
    optimizer.add_param_group({"params": model[2].parameters()})
    optimizer.step(closure_for(model))
    assert torch.equal(unused, copies[0]) and torch.equal(frozen, copies[1])
    assert optimizer.loss < optimizer.loss_before
    if kind is not QuasiNewton:  # whose metric averages over all entries
        assert torch.allclose(flat(model), trained(kind, 8), rtol=0, atol=1e-12)


@every_kind
def test_a_tensor_stops_when_it_is_frozen_or_falls_unused_and_starts_when_added(kind):
    a, b, c = (torch.zeros(2, requires_grad=True) for _ in range(3))
    optimizer = kind([a, b], max_iter=2)

    def moved(*used):
        before = [tensor.clone() for tensor in (a, b, c)]
        optimizer.step(lambda: sum((tensor - torch.tensor([3, 40])).pow(4).sum() for tensor in used))
        return [not torch.equal(*pair) for pair in zip(before, (a, b, c), strict=True)]

    assert moved(a, b, c) == [True, True, False]
    assert moved(a, c) == [True, False, False]
    optimizer.add_param_group({"params": [c]})
    a.requires_grad_(False)
    assert moved(a, b, c) == [False, True, True]


@every_kind
def test_complex_sparse_and_non_contiguous_follow_the_plain_path(kind):
    target, rows = torch.arange(6.0, dtype=torch.float64).reshape(3, 2), torch.arange(3)
    forms = [
        (torch.zeros(3, 2).double(), lambda x: x),
        (torch.zeros(2, 3).double().T, lambda x: x),
        (torch.zeros(3, dtype=torch.complex128), torch.view_as_real),
        (torch.zeros(3, 2).double(), lambda x: torch.nn.functional.embedding(rows, x, sparse=True)),
    ]
    for x, read in forms:
        kind([x.requires_grad_()], max_iter=6).step(lambda x=x, read=read: (read(x) - target).pow(4).sum())
        assert torch.equal(read(x), forms[0][0]) and x.any()


def test_lbfgss_keywords():
    model = make_model()
    settings = {"max_iter": 50, "max_eval": 7, "history_size": 3, "tolerance_change": 0, "tolerance_grad": 1e-9}
    optimizer = QuasiNewton(model.parameters(), lr=1, line_search_fn="strong_wolfe", **settings)
    optimizer.step(closure_for(model))
    assert (optimizer.status, optimizer.state[model[0].weight]["func_evals"]) == (Status.MAX_EVALS, 7)
    assert len(optimizer.state_dict()["state"]["run"]["memory.pairs.moves"]) == 3
    with pytest.warns(UserWarning, match="lr is not needed"):
        QuasiNewton(model, lr=0.1)


def test_reset_forgets_the_run():
    model = make_model()
    optimizer = AdaptiveMomentum(model, max_iter=5)
    optimizer.step(closure_for(model))
    model.load_state_dict(make_model().state_dict())
    optimizer.reset()
    assert optimizer.status is None
    optimizer.step(closure_for(model))
    assert torch.equal(flat(model), trained(AdaptiveMomentum, 5))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda x: QuasiNewton([]), "params"),
        (lambda x: QuasiNewton([x], max_iter=0), "max_iter"),
        (lambda x: QuasiNewton([x], history_size=3, memory=4), "give one"),
        (lambda x: AdaptiveRMSProp([x], eps=0), "eps"),
        (lambda x: AdaptiveRMSProp([{"params": [x]}, {"params": [torch.ones(1)], "eps": 1}]), "eps must be the same"),
        (lambda x: QuasiNewton([x, torch.ones(1, device="meta", requires_grad=True)]).step(x.sum), "one device"),
    ],
)
def test_a_bad_set_up_is_named(make, cause):
    with pytest.raises(ValueError, match=cause):
        make(torch.ones(2, requires_grad=True))
