import numpy as np
import pytest
import scipy.linalg
import torch
from safetensors.torch import save_file

from lyapopt import load_study
from lyapopt.experiments import cifar, image_data
from lyapopt.experiments.frechet import frechet_distance
from lyapopt.experiments.resnet import Conv3x3, ResNet18
from tests.study.common import contents


@pytest.fixture
def few_steps(tmp_path):
    """Options for one short epoch on random images."""
    generator = np.random.default_rng(0)
    for name, shape in (("cifar10", (32, 32, 3)), ("mnist", (28, 28))):
        x, y = generator.integers(256, size=(17, *shape), dtype=np.uint8), generator.integers(10, size=17)
        np.savez(tmp_path / f"{name}.npz", x_train=x, y_train=y, x_test=x[:4], y_test=y[:4])
    return "--data", tmp_path, "--epochs", 1, "--n-jobs", 1


def test_the_papers_cifar_protocol_runs(lyapopt, few_steps, tmp_path):
    code, out = lyapopt("reproduce", "cifar", "--preset", "paper", "--seeds", 1, "--images", 8, *few_steps)
    assert code == 0
    assert (
        "Scaled down: images 8 (paper preset: 50000); epochs 1 (paper preset: 100); seeds 1 (paper preset: 3)." in out
    )
    assert all(published in out for published in ("[44.5 ± 32.1]", "[95.4 ± 0.8]"))
    runs = load_study(tmp_path / "lyapopt-runs" / "cifar")
    assert (len(runs), set(runs["width"])) == (15, {64})
    assert np.isfinite(runs["losses"].tolist()).all()


def test_batch_norm_is_another_experiment_and_a_repeat_trains_nothing(lyapopt, few_steps, tmp_path):
    command = ("reproduce", "cifar", "--seeds", 1, "--out", "runs", *few_steps)
    first, with_norm = lyapopt(*command), lyapopt(*command, "--batch-norm")
    saved = contents(tmp_path / "runs")
    assert (first[0], with_norm[0], lyapopt(*command)) == (0, 0, first)
    assert contents(tmp_path / "runs") == saved
    losses = load_study(tmp_path / "runs").groupby("batch_norm")["losses"].first()
    assert losses[True] != losses[False]


def test_the_papers_trajectories_run(lyapopt, few_steps, tmp_path):
    code, out = lyapopt("reproduce", "trajectories", "--preset", "paper", *few_steps)
    assert (code, "Small beta2 fails" in out, (tmp_path / "lyapopt-trajectories.png").exists()) == (0, True, True)
    small, large = load_study(tmp_path / "lyapopt-runs" / "trajectories")["path"]
    assert small.shape == (2, 21_840)
    assert np.array_equal(small[0], large[0])
    assert not np.array_equal(small[1], large[1])


def test_the_papers_gan_runs(lyapopt, few_steps, tmp_path):
    save_file(ResNet18(4).state_dict(), tmp_path / "features")
    code, out = lyapopt("reproduce", "gan", "--preset", "paper", "--seeds", 1, "--features", "features", *few_steps)
    assert (code, "It is not FID" in out, (tmp_path / "lyapopt-gan.png").exists()) == (0, True, True)
    *generated, real = load_study(tmp_path / "lyapopt-runs" / "gan")["distance"]
    assert real < min(generated)
    assert "--features takes" in lyapopt("reproduce", "gan", "--features", "mnist.npz", *few_steps)[0]


def test_our_rule_finds_the_papers_transitions_in_its_table():
    assert cifar.transitions(cifar.TABLE_2) == {8: (0.95, 0.99), 16: (0.9, 0.95), 32: (0.8, 0.9)}
    assert [line.endswith(": shown.") for line in cifar.verdicts(cifar.TABLE_2)[-2:]] == [True, True]
    mirrored = cifar.TABLE_2.assign(batch=256 // cifar.TABLE_2["batch"])
    assert [line.endswith(": shown.") for line in cifar.verdicts(mirrored)[-2:]] == [True, False]


def test_the_frechet_distance_is_the_textbooks():
    generator = np.random.default_rng(0)
    a, b = (generator.standard_normal((rows, 6)) @ generator.standard_normal((6, 6)) + rows / 50 for rows in (40, 70))
    first, second = np.cov(a.T), np.cov(b.T)
    spread = np.trace(first + second - 2 * scipy.linalg.sqrtm(first @ second).real)
    assert frechet_distance(a, b) == pytest.approx(np.square(a.mean(0) - b.mean(0)).sum() + spread)
    assert frechet_distance(a[:3], a[:3]) == pytest.approx(0, abs=1e-9)


def test_the_resnet_is_the_standard_one():
    assert sum(param.numel() for param in ResNet18(64, 1000).parameters()) == 11_689_512
    layer, x = Conv3x3(3, 4), torch.randn(2, 3, 1, 1)
    torch.testing.assert_close(layer(x), torch.nn.functional.conv2d(x, layer.weight, padding=1))


def test_openml_rows_and_files_give_the_same_images(few_steps, tmp_path, monkeypatch):
    saved = np.load(tmp_path / "cifar10.npz")
    planes = saved["x_train"].transpose(0, 3, 1, 2).reshape(17, -1)
    monkeypatch.setattr(image_data, "download", lambda *_, **__: (planes, saved["y_train"].astype(str)))
    np.testing.assert_equal(
        image_data.load_images("cifar10", None)[:2], image_data.load_images("cifar10", tmp_path)[:2]
    )


def test_bad_image_files_are_named(lyapopt, tmp_path):
    assert "has no mnist.npz" in lyapopt("reproduce", "trajectories", "--data", tmp_path)[0]
    np.savez(tmp_path / "mnist.npz", x_train=np.zeros((5, 28, 28)), y_train=np.zeros(5))
    assert "must be uint8" in lyapopt("reproduce", "trajectories", "--data", tmp_path)[0]
