"""The names and the test vectors of spec/randomness.md, on both engines."""

import doctest
import re

import pytest

from aml_ref.draws import Stream, Work
from tests.helpers.specification import SPEC_DIRECTORY

PAGE = (SPEC_DIRECTORY / "randomness.md").read_text(encoding="utf-8")
VECTORS = re.findall(r"^\| (\w+) \| (\w+) \| (\w+) \| (0x\w+) \| (.+) \| (.+) \|$", PAGE, re.M)


def test_every_stream_is_documented():
    documented = re.findall(r"^\| (\d+) \| `(\w+)` \|", PAGE, re.M)
    assert documented == [(str(work.value), work.name) for work in Work]


@pytest.mark.parametrize("row", range(3))
def test_streams(aml, row):
    seed, work, index, word = (int(field, 0) for field in VECTORS[row][:4])
    draws, permutation = ([int(n) for n in field.split(",")] for field in VECTORS[row][4:])
    assert Stream(seed, work, index).draw_word() == word
    stream = Stream(seed, work, index)
    assert [stream.draw_index(1000) for _ in draws] == draws

    def record_samples(theory, batch, sample):
        samples.extend(list(sample(*sizes, Work(work), index)) for sizes in [(8, 8), (1000, 1)])
        return [], []

    samples = []
    aml.sparse_crossing(aml.Theory(1), 1, seed, schedule=record_samples)
    assert samples == [permutation, draws[:1]]


def test_whole_runs(aml):
    page = PAGE.replace("import aml_ref as aml", f"import {aml.__name__} as aml")
    examples = doctest.DocTestParser().get_doctest(page, {}, "randomness.md", None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(
        examples
    )
    assert attempted and not failed
