"""A save removes the temporary file of a killed one, and tolerates a concurrent one."""

import os
import subprocess
import sys

import pytest

from aml_learn.serialization.archive import replace_atomically

KILLED_SAVE = """
import os, sys
from aml_learn.serialization.archive import replace_atomically
with replace_atomically(sys.argv[1]), replace_atomically(sys.argv[2]):
    os._exit(0)
"""


def test_next_save_removes_only_its_own_leftover(tmp_path):
    paths = [tmp_path / "a.aml", tmp_path / "b.aml"]
    subprocess.run([sys.executable, "-c", KILLED_SAVE, *paths], check=True)
    for path, expected_count in zip(paths, [1, 0], strict=True):
        with replace_atomically(path) as file:
            file.write(b"new")
        assert len(list(tmp_path.glob(".*.part"))) == expected_count
        assert path.read_bytes() == b"new"


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot delete an open file")
def test_concurrent_saves_leave_one_complete_file(tmp_path):
    path = tmp_path / "a.aml"
    with replace_atomically(path) as slow_file:
        slow_file.write(b"slow")
        with replace_atomically(path) as fast_file:
            fast_file.write(b"fast")
    assert os.listdir(tmp_path) == ["a.aml"] and path.read_bytes() == b"fast"


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot delete an open file")
def test_save_fails_if_its_temporary_file_is_deleted(tmp_path):
    with pytest.raises(FileNotFoundError), replace_atomically(tmp_path / "a.aml") as file:
        os.unlink(file.name)
