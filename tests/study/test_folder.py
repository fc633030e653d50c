import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lyapopt import DenseNet, Preparation, QuasiNewton, load_study, sweep
from tests.study.common import NET, X, Y, assert_same, contents, train


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_more_starts_extend_a_study_and_none_is_trained_twice(tmp_path, dtype):
    net = DenseNet((6,), dtype=dtype)
    first, extended = train(tmp_path, net, starts=3), train(tmp_path, net, starts=8, n_jobs=1)
    assert extended.table["seconds"][:3].equals(first.table["seconds"])
    assert_same(extended, train(net=net, starts=8))
    assert_same(load_study(tmp_path), extended)
    before = contents(tmp_path)
    assert_same(train(tmp_path, net, starts=3), first)
    assert contents(tmp_path) == before


def test_given_starts_are_checked_row_by_row(tmp_path):
    starts = np.random.default_rng(1).standard_normal((4, NET.size(3, 1)))
    train(tmp_path, starts=starts[:2])
    assert_same(train(tmp_path, starts=starts), train(starts=starts))
    with pytest.raises(ValueError, match="row 1 differs"):
        train(tmp_path, starts=starts[[0, 2]])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"X": X + 1e-12}, "X "),
        ({"y": -Y}, "y "),
        ({"net": DenseNet((7,))}, r"net.hidden \(\(6,\) there, \(7,\) here"),
        ({"method": "adaptive-rmsprop"}, "method"),
        ({"method": QuasiNewton(5)}, "method.memory"),
        ({"seed": 1}, "seed"),
        ({"gtol": 1e-3}, "gtol"),
        ({"max_steps": 31}, "max_steps"),
        ({"target_loss": 0.1}, "target_loss"),
        ({"test": None}, "test"),
        ({"sample_weight": np.arange(60)}, "sample_weight"),
        ({"X": pd.DataFrame(X, columns=list("abc"))}, "columns"),
        ({"starts": np.zeros((1, NET.size(3, 1)))}, "seed"),
    ],
)
def test_a_folder_of_other_settings_is_refused_and_untouched(tmp_path, change, named):
    train(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=f"other data or settings.*{named}"):
        train(tmp_path, **change)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer lyapopt"),
        (lambda text: text[:40], "damaged"),
        (lambda text: "[]", "not lyapopt's"),
    ],
)
def test_a_manifest_that_cannot_be_used_is_named(tmp_path, edit, message):
    train(tmp_path)
    (tmp_path / "study.json").write_text(edit((tmp_path / "study.json").read_text()))
    before = contents(tmp_path)
    for call in (train, load_study):
        with pytest.raises(ValueError, match=message):
            call(tmp_path)
    assert contents(tmp_path) == before


def test_other_folders_and_files_are_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="not empty"):
        train(tmp_path)
    with pytest.raises(NotADirectoryError, match="is a file"):
        train(tmp_path / "notes.txt")
    with pytest.raises(FileNotFoundError, match="not a study"):
        load_study(tmp_path)
    assert contents(tmp_path) == {Path("notes.txt"): b"mine"}
    sweep(round, {"number": [1.5]}, out=tmp_path / "sweep")
    with pytest.raises(ValueError, match="belongs to sweep"):
        train(tmp_path / "sweep")


def test_a_folder_that_another_process_holds_is_refused_but_can_be_read(tmp_path):
    saved = train(tmp_path, starts=2)
    code = "import filelock, sys; lock = filelock.FileLock(sys.argv[1]); lock.acquire(); print(flush=True); input()"
    command = [sys.executable, "-c", code, tmp_path / "study.lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        before = contents(tmp_path)
        with pytest.raises(BlockingIOError, match="another process"):
            train(tmp_path)
        assert contents(tmp_path) == before
        assert_same(load_study(tmp_path), saved)
        holder.kill()
    assert_same(train(tmp_path), train())


def flip_a_weight(data):
    position = data.index(b"params.npy") + 300
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"", flip_a_weight])
def test_a_damaged_part_is_named_and_recomputed(tmp_path, damage):
    train(tmp_path, starts=3)
    (part,) = tmp_path.glob("part-*")
    intact = train(tmp_path)
    part.write_bytes(damage(part.read_bytes()))
    with pytest.warns(UserWarning, match=f"{part.name} is damaged"):
        assert load_study(tmp_path).table.index.tolist() == [3, 4, 5]
    with pytest.warns(UserWarning, match=f"{part.name} is damaged"):
        assert_same(train(tmp_path), intact)
    assert_same(load_study(tmp_path), intact)
    assert part.with_suffix(".damaged").exists()


def test_a_part_of_another_study_or_with_a_pickle_is_not_loaded(tmp_path):
    ours = train(tmp_path / "ours")
    train(tmp_path / "theirs", y=-Y)
    next((tmp_path / "theirs").glob("part-*")).rename(tmp_path / "ours" / "part-000050.npz")

    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.savez(tmp_path / "ours" / "part-000051.npz", study=np.array([Trap()]))
    with pytest.warns(UserWarning, match="damaged") as caught:
        assert_same(load_study(tmp_path / "ours"), ours)
    assert len(caught) == 2
    assert not (tmp_path / "ran").exists()


def test_a_full_disk_is_named_and_loses_nothing(tmp_path, monkeypatch):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    train(tmp_path, starts=2)
    before = contents(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", no_space)
        with pytest.raises(OSError, match=r"No space left.*already written are safe") as failure:
            train(tmp_path)
    assert contents(tmp_path) == before
    assert_same(failure.value.lyapopt_result, train(tmp_path))


def test_numpy_and_pandas_read_it_without_us(tmp_path):
    study = train(tmp_path, n_jobs=1)
    parts = [np.load(path) for path in sorted(tmp_path.glob("part-*.npz"))]
    table = pd.concat(pd.DataFrame(part["table"]) for part in parts).set_index("start")
    pd.testing.assert_frame_equal(table, study.table)
    assert np.array_equal(np.concatenate([part["params"] for part in parts]), study.params)
    assert json.loads((tmp_path / "study.json").read_text())["details"]["net"]["hidden"] == [6]


def test_columns_are_matched_by_name(tmp_path):
    frame = pd.DataFrame(X, columns=["Span", "load case", "depth"])
    study = train(tmp_path, X=frame, test=(frame.iloc[:9, ::-1], Y[:9]))
    assert_same(study, train())
    loaded, expected = load_study(tmp_path), study.predict(X)
    other = frame.iloc[:, ::-1].rename(columns={"Span": "span ", "load case": "LOAD_CASE"}).assign(note="text")
    assert np.array_equal(loaded.predict(other), expected)
    with pytest.raises(ValueError, match="one column named 'depth', and has 0"):
        loaded.predict(frame.rename(columns={"depth": "height"}))
    with pytest.raises(ValueError, match="with the columns"):
        loaded.predict(X[:, :2])


def test_a_preparation_of_ones_own_keeps_the_names(tmp_path):
    raw = pd.DataFrame(3 * X + 1, columns=["a", 0, "c"])
    scaling = Preparation(input_mean=[1] * 3, input_scale=[3] * 3, output_mean=[5], output_scale=[2])
    train(tmp_path, X=pd.DataFrame(X, columns=raw.columns), preparation=scaling)
    assert load_study(tmp_path).predict(raw.iloc[:, ::-1]) == pytest.approx(2 * train().predict(X) + 5)
    with pytest.raises(ValueError, match="same length"):
        Preparation(input_mean=[1])


def test_format_1_opens_whole():
    """These folders were written by the first release. Never write them again."""
    folder = Path(__file__).with_name("format_1")
    study = load_study(folder / "compare")["quasi-newton"]
    rows = pd.DataFrame({"material": ["Steel", "wood"], "span": [2.0, 5.0]})
    assert study.predict(rows).mean(axis=0)[:, 0] == pytest.approx([2.0, 15.0], abs=0.5)
    assert [history.loss[-1] for history in study.histories] == study.table["loss"].tolist()
    table = load_study(folder / "sweep")
    assert table["powers"].map(list).tolist() == [[1, 2, 4], [1, 3, 9]]
    assert load_study(folder / "finder").recommended == 0.99


def test_format_1_is_still_recognised_and_extended(tmp_path):
    shutil.copytree(Path(__file__).with_name("format_1") / "starts", tmp_path / "starts")
    saved = load_study(tmp_path / "starts")
    extended = train(tmp_path / "starts", X=np.eye(3), y=np.arange(3), starts=2)
    assert extended.table[:1].equals(saved.table)
    assert len(extended.table) == 2


def test_a_study_too_big_is_refused_before_its_folder_is_made(tmp_path):
    with pytest.raises(MemoryError, match="GiB"):
        train(tmp_path / "new", net=DenseNet(()), starts=10**9)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("damage", [{"settings": None}, {"details": {}}], ids=str)
def test_a_damaged_manifest_is_named(tmp_path, damage):
    train(tmp_path)
    manifest = tmp_path / "study.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | damage))
    with pytest.raises(ValueError, match=r"study\.json.*damaged"):
        load_study(tmp_path)


def test_a_study_too_big_to_load_is_refused(tmp_path, monkeypatch):
    train(tmp_path)
    monkeypatch.setattr("lyapopt.memory.memory_limit", lambda: 100)
    with pytest.raises(MemoryError, match="GiB"):
        load_study(tmp_path)
