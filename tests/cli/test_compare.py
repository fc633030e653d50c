from pathlib import Path

import numpy as np
import pytest

from lyapopt.cli.problem import load_problem
from lyapopt.core.rule import RULES

QUICK = ("--starts", 2, "--max-steps", 30)
ROWS = [f"{1.25 * row:.2f},{'red' if row % 3 else 'grün'},{row * row % 7 + 0.5}" for row in range(24)]
CLEAN = "\n".join(["size,colour,price", *ROWS]) + "\n"


def load(folder, content):
    (folder / "data.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_problem(str(folder / "data.csv"), ["price"], [], None, None, 0)


def test_the_default_run_prints_a_table_and_saves_a_plot(lyapopt):
    code, out = lyapopt("compare", *QUICK)
    assert code == 0
    assert all(name in out for name in [*RULES, "classification", "Inputs: alcohol"])
    assert Path("lyapopt-compare.png").read_bytes().startswith(b"\x89PNG")


def test_a_users_file_with_two_targets_and_markup_in_a_name(lyapopt):
    Path("$a$.csv").write_text(CLEAN.replace("colour", "[bold]\x1b[31mcolour"))
    code, out = lyapopt("compare", "$a$.csv", "--target", "price", "--target", "SIZE", *QUICK)
    assert code == 0
    assert "regression of price, size" in out
    assert "Inputs: [bold] [31mcolour (text, 2 values)" in out


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.upper(),
        CLEAN.replace("red", "Red ", 3),
        "Prices in 2026,,\n,,\n" + CLEAN.replace("\n", "\n\n") + "Total,,99\n",
        CLEAN.replace("\n", ",,\n"),
        "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()),
    ],
    ids=["semicolons", "utf-16", "bom", "cp1252", "upper", "mixed case", "title", "empty columns", "quoted"],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, saved):
    clean, other = load(tmp_path, CLEAN), load(tmp_path, saved)
    for expected, array in zip(clean.train + clean.test, other.train + other.test, strict=True):
        assert np.array_equal(expected, array)


@pytest.mark.parametrize(
    ("content", "target", "cause"),
    [
        (CLEAN, "cost", "no column 'cost'"),
        (CLEAN.replace("3.75", "3.7x"), "price", "line 5 has '3.7x'"),
        (CLEAN.replace("3.75", ""), "price", "missing value(s), the first on line 5"),
        (CLEAN.replace("grün", "red"), "colour", "only one class"),
        ("", "price", "is empty"),
        ("size,price\n", "price", "no rows"),
        ("a;price\n" + "1,234;5\n2,345;6\n" * 5, "price", "--decimal"),
    ],
)
def test_a_bad_file_gets_one_line_that_names_the_cause(lyapopt, content, target, cause):
    Path("data.csv").write_text(content, encoding="utf-8")
    message, _ = lyapopt("compare", "data.csv", "--target", target)
    assert cause in message
    assert "\n" not in message


def test_total_as_a_category_is_data_and_as_a_sum_is_not(tmp_path):
    rows = [f"{('partial', 'revision', 'total')[row % 3]},{row % 2},{row * row % 7 + 0.5}" for row in range(24)]
    problem = load(tmp_path, "\n".join(["surgery,left,price", *rows]))
    assert len(problem.train[0]) + len(problem.test[0]) == 24

    rows = [line for shop in range(6) for line in (f"a,{shop},1.5", "b,3,2.25", "Total,0,3.75")]
    problem = load(tmp_path, "\n".join(["item,count,price", *rows]))
    assert len(problem.train[0]) + len(problem.test[0]) == 12
    assert "6 row(s), the first on line 4" in problem.notes[0]


def test_classes_are_sorted_whatever_comes_first_and_percentages_are_named(tmp_path):
    problem = load(tmp_path, "\n".join(["rate,price", *(f"{row}%,{int(row < 10)}" for row in range(20))]))
    assert problem.preparation.classes == [0, 1]
    assert problem.train[1][problem.train[0].argmin()] == 1
    assert "0.2: rate" in problem.notes[0]


def test_a_refused_command_does_not_claim_its_folder(lyapopt):
    options = ("--method", "quasi-newton", "--out", "runs", *QUICK)
    assert "GiB" in lyapopt("compare", "iris", "--hidden", 10**6, "--hidden", 10**6, *options)[0]
    assert lyapopt("compare", "iris", *options)[0] == 0
