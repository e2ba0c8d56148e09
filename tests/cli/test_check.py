"""`aml check`."""

import json
from pathlib import Path

import pytest

from aml_ref import Theory

POSITIVE_DUPLES = [(["wet"], ["rain"]), (["ice"], ["wet", "cold"])]


@pytest.fixture
def check_theory(cli):
    def save_and_check(theory, flags=""):
        theory.save("theory.json")
        return cli(f"check theory.json {flags}")

    return save_and_check


def make_weather_theory(negative=(), soft=()):
    return Theory(["rain", "wet", "cold", "ice"], POSITIVE_DUPLES, negative, soft=soft)


def test_a_soft_conflict_is_reported_without_failing(check_theory):
    theory = make_weather_theory([(["ice"], ["rain"])], soft=POSITIVE_DUPLES[:1])
    assert check_theory(theory) == (
        0,
        "consistent: 0 of 1 negative duples cannot hold\n"
        "{wet} ≰ {rain} is soft, and will be skipped:\n"
        "  {wet} ≤ {rain}\n",
        "",
    )


def test_every_conflict_is_reported(check_theory):
    positive = [({constant + 1}, {constant}) for constant in range(100)]
    negative = [({constant}, {0}) for constant in range(1, 101)]
    status, stdout, _ = check_theory(Theory(101, positive, [*negative, ({0}, {1})]))
    assert status == 1
    assert stdout.startswith("inconsistent: 100 of 101 negative duples cannot hold\n")
    assert stdout.count("cannot hold:") == 100 and stdout.count("≤") == sum(range(101))


def test_conflicts_are_reported_as_json(check_theory):
    theory = make_weather_theory([(["ice"], ["rain", "cold"])], soft=POSITIVE_DUPLES[:1])
    status, stdout, _ = check_theory(theory, "--json")
    document = json.loads(stdout)
    assert (status, document["consistent"]) == (1, False)
    (conflict,), (soft_conflict,) = document["conflicts"], document["left_out"]
    assert list(conflict) == ["left", "right", "follows", "steps", "counter_example"]
    assert list(conflict["steps"][0]) == ["left", "right", "gives", "chain"]
    assert [step["gives"] for step in conflict["steps"]] == [["wet"], ["ice"]]
    assert (soft_conflict["left"], soft_conflict["right"]) == POSITIVE_DUPLES[0]


def test_a_query_gets_a_proof_or_a_counterexample(check_theory):
    query = "--left ice --right rain"
    status, stdout, _ = check_theory(make_weather_theory(), f"{query} --right cold")
    assert (status, stdout.splitlines()[1:]) == (0, ["  {wet} ≤ {rain}", "  {ice} ≤ {wet, cold}"])
    status, stdout, _ = check_theory(make_weather_theory(), f"{query} --json")
    assert (status, json.loads(stdout)["counter_example"]) == (1, ["cold", "ice"])


def test_digits_are_indices_only_if_constants_have_no_names(check_theory):
    assert check_theory(Theory(2, [([0], [1])]), "--left 0 --right 1").status == 0
    assert check_theory(Theory(["1", "0"], [([0], [1])]), "--left 0 --right 1").status == 1


def test_constant_names_are_escaped(check_theory):
    stdout = check_theory(Theory(["\x1b[2J", "[bold]b"], [([0], [1])], [([0], [1])])).stdout
    assert "\x1b" not in stdout and "[bold]b" in stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--left ice", "a query needs both --left and --right"),
        ("--left ice --right snow", "unknown constant 'snow'"),
    ],
)
def test_an_invalid_query_is_rejected(check_theory, flags, message):
    assert check_theory(make_weather_theory(), flags) == (1, "", f"aml: error: {message}\n")


def test_a_file_that_is_not_json_is_rejected(cli):
    Path("invalid.json").write_text("a,b\n1,2\n")
    result = cli("check invalid.json")
    assert result.status == 1 and "not valid JSON" in result.error
