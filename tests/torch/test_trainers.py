"""The real things: Lightning, DeepXDE, and DistributedDataParallel on two processes."""

import datetime
import math
import os

import numpy as np
import pytest
import torch
import torch.distributed as dist

from lyapopt.torch import QuasiNewton
from tests.torch.models import KINDS, closure_for, every_kind, flat, loss_of, make_model, trained


def fit_with_lightning(kind, epochs, folder, batches=1, skipped=(), resume=None, **options):
    import lightning

    class Module(lightning.LightningModule):
        def training_step(self, batch, index):
            return None if self.current_epoch in skipped else loss_of(self.model)

        def configure_optimizers(self):
            return kind(self.parameters(), max_iter=2)

    module = Module()
    module.model = make_model()
    trainer = lightning.Trainer(
        max_epochs=epochs,
        accelerator="cpu",
        precision="64-true",
        logger=lightning.pytorch.loggers.CSVLogger(folder),
        callbacks=[lightning.pytorch.callbacks.LearningRateMonitor()],
        enable_progress_bar=False,
        **options,
    )
    try:
        trainer.fit(module, torch.utils.data.DataLoader(range(batches)), ckpt_path=resume)
    except ValueError as error:
        return module, error
    return module, trainer


@every_kind
def test_lightning_equals_the_plain_loop_across_a_checkpoint_and_a_skipped_batch(kind, tmp_path):
    _, trainer = fit_with_lightning(kind, 3, tmp_path, skipped=[1])
    module, _ = fit_with_lightning(kind, 5, tmp_path, resume=trainer.checkpoint_callback.best_model_path)
    assert torch.equal(flat(module), trained(kind, 8))


def test_lightnings_gradient_accumulation_is_refused(tmp_path):
    module, error = fit_with_lightning(QuasiNewton, 1, tmp_path, batches=4, accumulate_grad_batches=2)
    assert "accumulate_grad_batches" in str(error)
    assert torch.equal(flat(module), flat(make_model()))


def test_deepxde_solves_a_poisson_problem(monkeypatch):
    monkeypatch.setenv("DDE_BACKEND", "pytorch")
    import deepxde as dde

    dde.config.set_random_seed(0)
    line = dde.geometry.Interval(-1, 1)
    ends = dde.icbc.DirichletBC(line, lambda x: 0, lambda x, on_boundary: on_boundary)
    data = dde.data.PDE(line, lambda x, u: dde.grad.hessian(u, x) + np.pi**2 * torch.sin(np.pi * x), ends, 32, 2)
    model = dde.Model(data, dde.nn.FNN([1, 16, 16, 1], "tanh", "Glorot normal"))
    model.compile(QuasiNewton(model.net))
    model.train(iterations=12, verbose=0)
    x = np.linspace(-1, 1, 50)[:, None]
    assert model.predict(x) == pytest.approx(np.sin(np.pi * x), abs=2e-3)


def with_one_nan_trial(rows, spoils):
    calls = []

    def loss(model):
        calls.append(1)
        return loss_of(model, rows) * (math.nan if spoils and len(calls) == 3 else 1)

    return lambda model: closure_for(model, loss)


def on_one_rank(rank, folder):
    from torch.distributed.fsdp import fully_shard

    os.environ["GLOO_SOCKET_IFNAME"] = "lo" if os.path.exists("/sys/class/net/lo") else "lo0"
    dist.init_process_group("gloo", f"file://{folder}/store", datetime.timedelta(seconds=60), 2, rank)
    shard, results = slice(rank, None, 2), {}
    for kind in KINDS:
        model = torch.nn.parallel.DistributedDataParallel(make_model())
        closure = with_one_nan_trial(shard, spoils=rank == 1)(model)
        kind(model.parameters()).minimize(closure, callback=(lambda step: step.nit == 10) if rank == 0 else None)
        results[kind.__name__] = flat(model)
    if rank == 0:  # so that any collective call would hang
        results["alone"] = trained(QuasiNewton, 5)
    sharded = fully_shard(make_model(), mesh=dist.device_mesh.init_device_mesh("cpu", (2,)))
    with pytest.raises(ValueError, match="sharded"):
        QuasiNewton(sharded).step(closure_for(sharded))
    torch.save(results, f"{folder}/{rank}.pt")
    dist.barrier()
    dist.destroy_process_group()


def test_two_ranks_equal_one_process_on_all_the_data(tmp_path):
    torch.multiprocessing.spawn(on_one_rank, (tmp_path,), nprocs=2)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    for kind in KINDS:
        assert torch.equal(first[kind.__name__], second[kind.__name__])
        expected = trained(kind, 10, with_one_nan_trial(slice(None), spoils=True))
        assert torch.allclose(first[kind.__name__], expected, rtol=0, atol=1e-10)
    assert torch.allclose(first["alone"], trained(QuasiNewton, 5), rtol=0, atol=1e-12)
