"""The benchmarks' statistics, journal and data sets, and whole runs on tiny data."""

import importlib
import json
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_wine

from aml_learn import AMLClassifier
from benchmarks.common import datasets, openml
from benchmarks.common.journal import run_jobs

# Hollander and Wolfe (1973), p. 29, as the help page of R's wilcox.test gives it.
BEFORE = np.array([1.83, 0.50, 1.62, 2.48, 1.68, 1.88, 1.55, 3.06, 1.30])
AFTER = np.array([0.878, 0.647, 0.598, 2.05, 1.06, 1.29, 1.06, 3.14, 1.29])


def import_benchmark(name, *libraries):
    """Import a module of `benchmarks`, or skip the test if one of `libraries` is not installed."""
    for library in libraries:
        pytest.importorskip(library)
    return importlib.import_module(f"benchmarks.{name}")


@pytest.fixture
def significance():
    return import_benchmark("accuracy.significance", "statsmodels")


@pytest.mark.parametrize(
    ("differences", "expected"),
    [
        (BEFORE - AFTER, (0.46, 0.010, 0.786)),
        (np.sin(np.arange(1, 41)) + 0.3, (0.332450467, 0.131128108, 0.580997847)),
    ],
)
def test_hodges_lehmann_agrees_with_r(significance, differences, expected):
    """The values are those of wilcox.test(differences, conf.int = TRUE) in R 4.6.1."""
    assert significance.estimate_hodges_lehmann(differences) == pytest.approx(expected, abs=1e-8)


def test_interval_is_infinite_for_five_differences(significance):
    assert significance.estimate_hodges_lehmann(np.arange(5.0)) == (2, -np.inf, np.inf)
    assert significance.estimate_hodges_lehmann(np.arange(6.0)) == (2.5, 0, 5)


def test_pairwise_tests_are_two_sided_and_corrected(significance):
    pairs = significance.compare_pairs(pd.DataFrame({"a": BEFORE, "b": AFTER, "c": AFTER}))
    assert pairs["difference"].tolist() == pytest.approx([0.46, 0.46, 0])
    assert pairs["p"].tolist() == pytest.approx([0.03906, 0.03906, 1], abs=1e-5)
    assert pairs["holm"].tolist() == pytest.approx([3 * 0.03906, 3 * 0.03906, 1], abs=1e-4)


def test_ties_share_ranks_and_wins(significance):
    scores = pd.DataFrame({"a": [0.9, 0.5], "b": [0.9, 0.4], "c": [0.1, 0.3]})
    assert significance.compute_mean_ranks(scores).tolist() == [1.25, 1.75, 3]
    assert significance.count_wins(scores).tolist() == [1.5, 0.5, 0]


def test_interrupted_run_resumes_from_journal(tmp_path):
    requested = []

    def compute_square(job):
        x = job["x"]
        requested.append(x)
        if requested == [0, 1, 2]:
            raise RuntimeError("stopped")
        return {"y": x * x}

    jobs = [{"x": x} for x in range(4)]
    with pytest.raises(RuntimeError, match="stopped"):
        run_jobs(tmp_path / "journal", jobs, compute_square)
    results = run_jobs(tmp_path / "journal", jobs, compute_square)
    assert results == [{"x": x, "y": x * x} for x in range(4)]
    assert requested == [0, 1, 2, 2, 3]


def test_fetched_datasets_are_read_back_unchanged(monkeypatch, tmp_path):
    labels = pd.Series(["NA", "1"] * 20, dtype="category")
    table = pd.DataFrame({"code": pd.Categorical(["1", "2", None, "2"] * 10), "class": range(40)})
    planes = pd.DataFrame(np.tile(np.repeat([-1, 0.2, 1], 8), (40, 1)))
    responses = {
        "plain@1": (table, labels),
        "color@3": (planes, labels),
        "real@1": (table, planes[0]),
    }
    monkeypatch.setattr(
        openml, "fetch_openml", lambda name, version, **_: responses.pop(f"{name}@{version}")
    )
    for request in ["plain@1", "color@3:3x2x4", "plain@1"]:
        openml.fetch_dataset(tmp_path, request)
    split = datasets.load_split(tmp_path, datasets.Case("tables", "plain", 20))
    assert split.X_train.dtypes.astype(str).to_dict() == {"code": "category", "class_": "int64"}
    assert split.X_train["code"].isna().equals(split.X_train["class_"] % 4 == 2)
    assert (split.y_train == 1 - split.X_train["class_"] % 2).all()
    images = datasets.load_all_images(tmp_path, "color").X_train
    assert images.shape == (28, 2, 4, 3) and (images == [0, 153, 255]).all()
    for request, cause in [
        ("real@1", "no single column"),
        ("../up@1", "is not NAME"),
        ("bare", "@VERSION"),
    ]:
        with pytest.raises(ValueError, match=cause):
            openml.fetch_dataset(tmp_path, request)


@pytest.mark.slow
def test_comparison_reuses_trials_for_larger_budget(monkeypatch, tmp_path):
    comparison = import_benchmark("accuracy.comparison", "xgboost", "lightgbm", "scikit_posthocs")
    for collection in ("tables", "images"):
        (tmp_path / collection).mkdir()
    wine = load_wine(as_frame=True).frame.rename(columns={"target": "class"})
    wine.to_csv(tmp_path / "tables" / "wine.csv", index=False)
    digits = load_digits(n_class=3)
    X, y = (15 * digits.images).astype(np.uint8), digits.target
    np.savez(
        tmp_path / "images/d.npz", X_train=X[:30], y_train=y[:30], X_test=X[30:], y_test=y[30:]
    )

    output_directory, journals = tmp_path / "out", []
    for config_count in "12":
        options = ["--settings", config_count, "--folds", "2", "--rows", "30", "60", "--jobs", "1"]
        monkeypatch.setattr(
            sys, "argv", ["compare", str(tmp_path), "--out", str(output_directory), *options]
        )
        comparison.main()
        journals.append((output_directory / "journal.jsonl").read_text().splitlines())
    assert {json.loads(line)[0]["setting"] for line in journals[1][len(journals[0]) :]} == {1}

    results = pd.read_csv(output_directory / "results.csv")
    assert set(results.groupby(["name", "rows"]).groups) == {("wine", 30), ("wine", 60), ("d", 30)}
    assert results["f1"].median() > 0.9
    for config_index, trials in results.dropna(subset="trials")[["setting", "trials"]].to_numpy():
        assert config_index == np.argmax(json.loads(trials))
    assert "2 random settings, by 2-fold" in (output_directory / "report.md").read_text()
    assert (output_directory / "images-all.png").read_bytes().startswith(b"\x89PNG")


def test_arena_divides_first_split_error_by_published_error(monkeypatch, tmp_path, capsys):
    arena = import_benchmark("accuracy.arena")
    directory = tmp_path / "arena"
    directory.mkdir()
    # A constant training target is predicted exactly, so the errors are 3 and 5.
    table = pd.DataFrame({"code": [1, 2] * 11, "word": "NA", "y": [0] * 20 + [3, 5]})
    table.to_csv(directory / "tiny.csv", index=False)
    splits = [{"train": list(range(20)), "test": [row]} for row in (20, 21)]
    (directory / "tiny.splits.json").write_text(json.dumps(splits))
    description = {"dataset": "tiny", "task": "regression", "target": "y", "xgboost": 6}
    description |= {"categorical_columns": "code"} | dict.fromkeys(arena.PUBLISHED_METHODS, 12)
    pd.DataFrame([description]).to_csv(directory / "published.csv", index=False)

    X_train = arena.load_splits(tmp_path, "tiny")[0].X_train
    assert X_train["code"].dtype == "category" and (X_train["word"] == "NA").all()
    monkeypatch.setattr(sys, "argv", ["arena", str(tmp_path), "--preset", "fast"])
    arena.main()
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["aml", "0.5"] in lines and ["xgboost_tuned", "2.0"] in lines
    assert lines[-1][-1] == "4.0000"


def test_each_ablation_variant_changes_the_model():
    ablation = import_benchmark("accuracy.ablation", "xgboost", "lightgbm")
    X, y = load_wine(return_X_y=True)
    variants = ablation.create_paper_variants("tables")
    scores = {
        description: AMLClassifier(**parameters).fit(X[::3], y[::3]).decision_function(X).tobytes()
        for description, parameters in variants.items()
    }
    assert len(set(scores.values())) == len(variants)
    assert (
        scores["32 levels"]
        == AMLClassifier("paper").fit(X[::3], y[::3]).decision_function(X).tobytes()
    )
