"""`aml fit` and `aml demo`."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from aml_learn import AMLClassifier, load
from tests.cli.datasets import HEADER, TRAIN_ROWS
from tests.helpers.command import write_csv


@pytest.mark.parametrize(
    ("flags", "parameters"),
    [
        ("", {}),
        ("--balanced --seed 3", {"class_weight": "balanced", "random_state": 3}),
        ("--readout misses --embedding plain", {"readout": "misses", "embedding": "plain"}),
        ("--preset fast", {"preset": "fast"}),
        ("--preset paper --levels 5", {"preset": "paper", "n_levels": 5}),
    ],
)
def test_the_model_file_equals_that_of_the_estimator(cli, flags, parameters):
    X = np.random.default_rng(0).normal(size=(40, 3))
    np.savez("a.npz", X=X, y=X[:, 0] > 0.5)
    assert cli(f"fit a.npz -m actual {flags}").status == 0
    AMLClassifier(**parameters).fit(X, X[:, 0] > 0.5).save("expected")
    assert Path("actual").read_bytes() == Path("expected").read_bytes()


def test_used_and_dropped_columns_are_reported(cli):
    unlabeled_rows = [["r", "1", "dark", "", ""], ["s", "1", "dark", "", "?"]]
    write_csv("train.csv", [*TRAIN_ROWS, *unlabeled_rows], HEADER)
    result = cli("fit train.csv -t KIND -m m --ignore day --json")
    assert result.json["columns"] == {"size": "number", "shade": "category"}
    assert result.json["left_out"] == {"id": "identifier", "day": "ignored"}
    assert (result.json["rows"], result.json["unlabelled_rows"]) == (120, 2)
    assert "no label: 2, the first on line 122" in result.stderr
    assert "Dropped as identifiers (1): 'id'" in cli("fit train.csv -t 5 -m m").stdout


def test_training_options_reach_the_model(cli):
    flags = "--balanced --seed 3 --category size --preset paper --levels 4"
    assert cli(f"fit train.csv -t kind -m m {flags}").status == 0
    saved = load("m")
    assert (saved.class_weight, saved.random_state, saved.preset) == ("balanced", 3, "paper")
    assert saved.n_levels == 4
    assert saved.columns_[1].kind == "category"


def test_a_failed_fit_overwrites_nothing(cli, saved_model):
    model_bytes = saved_model.read_bytes()
    write_csv("a.csv", [*TRAIN_ROWS, ["x"]], HEADER)
    assert "line 122" in cli("fit a.csv -t kind -m model.aml").error
    assert saved_model.read_bytes() == model_bytes
    data_bytes = Path("test.csv").read_bytes()
    assert "is not a model" in cli("fit train.csv -t kind -m test.csv").error
    assert Path("test.csv").read_bytes() == data_bytes
    AMLClassifier("paper").fit([[0], [1]], [0, 1], checkpoint="checkpoint")
    assert "is not a model" in cli("fit train.csv -t kind -m checkpoint").error


def test_images_are_read_from_a_directory_and_from_an_archive(cli):
    images = np.random.default_rng(0).integers(0, 60, (20, 8, 8), np.uint8)
    images[:10, :4] += 190
    labels = ["top"] * 10 + ["void"] * 10
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        Path("images", label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"images/{label}/{index}.png")
    np.savez("a.npz", X_train=images, y_train=labels, X_test=images[8:12], y_test=labels[8:12])
    assert cli("fit images -m m --json").json["image_shape"] == [8, 8, 1]
    assert cli("predict m a.npz").predictions == labels[8:12]
    assert cli("evaluate m images --json").json["confusion"] == [[10, 0], [0, 10]]
    Image.fromarray(images[0]).resize((32, 32)).convert("RGB").save("large.png")
    assert cli("predict m large.png").rows == [["prediction", "file"], ["top", "large.png"]]
    assert "the model takes images" in cli("predict m test.csv").error
    assert "--embedding plain" in cli("explain m").stderr
    assert cli("fit images -m m --preset paper").status == 0
    assert cli("explain m").stderr == ""


def test_the_demo_reports_its_accuracy_and_rules(cli):
    summary = cli("demo --json").json
    assert list(summary) == ["train_rows", "test_rows", "atoms", "accuracy", "seconds", "rules"]
    assert summary["accuracy"] > 0.95 and summary["train_rows"] + summary["test_rows"] == 1797
    stdout = cli("demo").stdout
    assert f"{summary['accuracy']:.1%}" in stdout and "if pixel[" in summary["rules"][0] in stdout
