"""`aml explain`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from aml_learn import AMLClassifier, AMLRegressor
from tests.cli.datasets import TEST_LABELS

RNG = np.random.default_rng(0)
HOUSES = pd.DataFrame({"area": RNG.integers(30, 200, 80), "town": RNG.choice(["Ayr", "Ely"], 80)})
HOUSES["sold"] = pd.date_range("2020", periods=80).strftime("%Y-%m-%d")
PRICE = (2000.0 * HOUSES["area"] + 50_000 * (HOUSES["town"] == "Ely")).rename("price")


@pytest.fixture(scope="module")
def regressor():
    return AMLRegressor().fit(HOUSES, PRICE + 200 * np.arange(80))


@pytest.fixture
def house_files(cli, regressor):
    regressor.save("m")
    HOUSES.to_csv("houses.csv", index=False)


@pytest.mark.usefixtures("saved_model")
def test_a_model_is_explained_by_importances_and_rules(cli):
    summary = cli("explain model.aml --top 2 --json").json
    expected_classes = [[label] for label in sorted(2 * list(set(TEST_LABELS)))]
    assert [rule["against"] for rule in summary["rules"]] == expected_classes
    assert summary["importances"]["id"] == 0 < summary["importances"]["size"]
    assert summary["rules"][0]["effect"] in cli("explain model.aml").stdout


@pytest.mark.usefixtures("saved_model")
def test_the_rule_weights_of_each_row_sum_to_its_score(cli):
    explanations = cli("explain model.aml test.csv --json").json
    assert [explanation["prediction"] for explanation in explanations] == TEST_LABELS
    for explanation in explanations:
        rule_weights = [rule["weights"] for rule in explanation["rules"]]
        terms = [explanation["bias"], explanation["rest"], *rule_weights]
        expected = pytest.approx(explanation["scores"]["né"], abs=1e-3)
        assert sum(term["né"] for term in terms) == expected
    stdout = cli("explain model.aml test.csv --row 4").stdout
    assert stdout.startswith(f"row 4, line 5\n  kind is predicted to be {TEST_LABELS[3]},")
    assert "row 5" not in stdout


@pytest.mark.usefixtures("house_files")
def test_a_regressor_is_explained_in_the_units_of_the_target(cli, regressor):
    stdout = cli("explain m").stdout
    assert stdout.split("\n")[3].startswith("area") and "then price goes " in stdout
    (explanation,) = cli("explain m houses.csv --row 2 --json").json
    assert explanation["prediction"] == pytest.approx(regressor.predict(HOUSES[1:2])[0])
    values = {reason["column"]: reason["value"] for reason in explanation["reasons"]}
    assert values == HOUSES.iloc[1].to_dict()
    stdout = cli("explain m houses.csv --row 2").stdout
    assert f"price is predicted to be {explanation['prediction']:,.0f}." in stdout


@pytest.mark.usefixtures("house_files")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("m houses.csv --plot a.png", "choose by --row or --column"),
        ("m houses.csv --column area", "needs a data file, and --plot"),
        ("m houses.csv --column rooms --plot a.png", "no column 'rooms'"),
        ("m --plot houses.csv", "must end in one of .png"),
        ("m --plot absent/a.png", "No such file"),
    ],
)
def test_an_invalid_plot_writes_no_file(cli, arguments, message):
    paths_before = set(Path().iterdir())
    status, stdout, stderr = cli(f"explain {arguments}")
    assert status and not stdout and message in stderr
    assert set(Path().iterdir()) == paths_before


def test_a_heat_map_does_not_overwrite_its_image(cli):
    images = np.random.default_rng(0).integers(0, 256, (20, 8, 8), np.uint8)
    AMLClassifier().fit(images, np.arange(20) % 2).save("m")
    Image.fromarray(images[0]).save("one.png")
    assert "overwrite an input" in cli("explain m one.png --plot ./one.png").stderr
    assert "of the image" in cli("explain m one.png --plot heat.png").stdout
    with Image.open("one.png") as image, Image.open("heat.png") as heat_map:
        assert image.size == (8, 8) and heat_map.width > 500


def test_reports_list_an_ordered_target_in_its_order(cli):
    expected = ["low", "medium", "high"]
    size = pd.cut(HOUSES["area"], [0, 60, 150, 200], labels=expected)
    HOUSES[["area"]].assign(size=size).to_parquet("sizes.parquet")
    report = cli("fit sizes.parquet --target size --model m").stdout
    assert "Classes (3): 'low', 'medium', 'high'" in report
    assert re.findall(r"size is not (\w+):", cli("explain m").stdout) == expected
    for arguments in "m sizes.parquet", "sizes.parquet --target size":
        header, *rows = cli(f"evaluate {arguments}").stdout.splitlines()[-4:]
        assert header.split()[-3:] == [row.split()[0] for row in rows] == expected
        row_counts = [sum(map(int, row.split()[1:])) for row in rows]
        assert row_counts == size.value_counts(sort=False).tolist()


def test_numeric_labels_are_printed_in_numeric_order(cli):
    HOUSES.assign(grade=[2, 10, 9, 2] * 20).to_csv("grades.csv", index=False)
    report = cli("fit grades.csv --target grade --task classification --model m").stdout
    assert "Classes (3): '2', '9', '10'" in report
