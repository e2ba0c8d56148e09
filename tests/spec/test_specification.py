"""spec/README.md and the code name each other: nothing is missing on either side."""

import pkgutil
import re

import pytest

from tests.helpers.specification import SPEC_DIRECTORY, collect_checks, collect_theorems

README = (SPEC_DIRECTORY / "README.md").read_text(encoding="utf-8")
SECTIONS = re.split(r"^### (\d+)\. ", README, flags=re.M)
INVARIANTS = list(zip(map(int, SECTIONS[1::2]), SECTIONS[2::2], strict=True))


def parse_names(label, section):
    """Return the code names in the list item of `section` that starts with `label`."""
    item = re.search(rf"^- {label}: (.+(\n  .+)*)", section, re.M)
    names = re.findall(r"`([\w.]+)`", item[1]) if item else []
    assert names or (label == "Proof" and item[1].startswith("none")), f"no {label} is named"
    return names


@pytest.mark.parametrize(("number", "section"), INVARIANTS, ids=SECTIONS[1::2])
def test_an_invariant_names_its_check_proof_and_function(number, section):
    documented = {
        pkgutil.resolve_name(f"aml_spec.{name}") for name in parse_names("Check", section)
    }
    assert documented == {check for check, actual in collect_checks().items() if actual == number}
    assert set(parse_names("Proof", section)) <= collect_theorems().keys()
    for name in parse_names("Governs", section):
        assert callable(pkgutil.resolve_name(f"aml_ref.{name}"))


def test_every_check_and_proof_belongs_to_an_invariant():
    numbers = [number for number, _ in INVARIANTS]
    assert numbers == sorted(set(collect_checks().values())) == list(range(1, len(numbers) + 1))
    documented = {name for _, section in INVARIANTS for name in parse_names("Proof", section)}
    assert documented == collect_theorems().keys()
