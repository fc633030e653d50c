from examples import burgers_pinn, hugging_face_beta2, inverse_problem, jax_pinn_ensemble, lightning_module


def test_burgers(tmp_path):
    assert burgers_pinn.main(max_steps=300, plot=tmp_path / "plot.png") < 0.03
    assert (tmp_path / "plot.png").stat().st_size > 10_000


def test_inverse_problem():
    assert abs(inverse_problem.main() - 37) < 0.5


def test_lightning_module():
    assert lightning_module.main(epochs=10) < 1e-4


def test_jax_ensemble(tmp_path):
    assert jax_pinn_ensemble.main(members=6, plot=tmp_path / "plot.png") < 0.03


def test_hugging_face_trainer():
    report = hugging_face_beta2.main(max_runs=6)
    assert (report.metric, set(report.runs["points"])) == ("validation loss", {24})
    assert report.recommended >= 0.9
    assert report.runs["loss"].nunique() == 6
