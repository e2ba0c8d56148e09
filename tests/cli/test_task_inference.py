"""Whether a target is read as classes or as measurements."""

import numpy as np
import pytest

from aml_learn.cli.inputs.training_data import load_training_dataset
from aml_learn.cli.options import FileOptions, TrainingOptions
from tests.helpers.command import write_csv

RNG = np.random.default_rng(0)


@pytest.fixture
def load_target(tmp_path):
    def load_values(values, name="y", **options):
        path = tmp_path / "a.csv"
        write_csv(path, [[index % 7, value] for index, value in enumerate(values)], ["x", name])
        return load_training_dataset(path, name, FileOptions(), TrainingOptions(**options))

    return load_values


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (RNG.choice([2, 4], 99), "classification"),
        (RNG.integers(3, 9, 300), "classification"),
        (RNG.integers(1, 11, 300) / 2, "classification"),
        (np.repeat([0.25, 1e6], 50), "classification"),
        (np.repeat(range(3, 10), [20, 160, 1400, 2200, 880, 170, 5]), "classification"),
        (np.repeat([0, 1, 2], [500, 495, 5]), "classification"),
        (np.arange(300) % 20, "classification"),
        (np.tile([200, 301, 404, 500], 30), "classification"),
        (RNG.integers(101, 140, 900), "classification"),
        ([f"{code:03}" for code in RNG.poisson(60, 300)], "classification"),
        ([*np.arange(300) % 15, "other"], "classification"),
        ([*np.arange(300) % 30 + 101, "other"], "classification"),
        (RNG.integers(121, size=2000), "regression"),
        (RNG.integers(101, size=1000), "regression"),
        (RNG.choice([10, 15, 20, 25, 30, 40, 45, 50, 60, 75, 90, 120, 145], 300), "regression"),
        (RNG.integers(20, 60, 2000) * 5, "regression"),
        (RNG.poisson(2, 500), "regression"),
        (RNG.poisson(8, 500), "regression"),
        (RNG.poisson(60, 300), "regression"),
        (RNG.integers(18, 70, 2000), "regression"),
        (RNG.normal(160, 30, 340).round() * 25, "regression"),
        ((RNG.beta(0.6, 0.6, 5000) * 72).round(), "regression"),
        ([f"{mass % 30} kg" for mass in range(300)], "regression"),
        (RNG.integers(10**18, size=30), "regression"),
        (np.repeat(np.arange(40), [1, 400, *range(38, 0, -1)]), "regression"),
        ([0.5, 1.25, 7.5], "regression"),
    ],
)
def test_the_task_is_inferred_from_the_values(load_target, values, expected):
    assert load_target(values).task_name == expected


def test_options_and_the_column_name_override_the_values(load_target):
    counts = np.random.default_rng(0).poisson(60, 300)
    assert load_target(counts, task="classification").y.tolist() == list(map(str, counts))
    assert load_target(counts, category=["y"]).task_name == "classification"
    assert load_target(counts, "Product code").task_name == "classification"
    assert load_target([2, 4, 4], task="regression").y.tolist() == [2, 4, 4]
    assert load_target([2, 4, 4], type=["y=number"]).task_name == "regression"
    assert load_target(np.arange(310) % 30, "classLabel").task_name == "classification"
    assert load_target(counts, "paid").task_name == "regression"


@pytest.mark.parametrize(
    ("labels", "expected"),
    [(np.arange(300) % 47, "classification"), (np.arange(300) % 47 + 18, "regression")],
)
def test_numbered_labels_of_an_array_are_classes(tmp_path, labels, expected):
    np.savez(tmp_path / "a.npz", X=np.eye(300, 2), y=labels)
    dataset = load_training_dataset(tmp_path / "a.npz", None, FileOptions(), TrainingOptions())
    assert dataset.task_name == expected
