"""Plant faults in a copy of the kernels, one at a time, and check that the tests detect each.

Run `python spec/plant_faults.py` with meson, ninja and Cython on the path.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT_DIRECTORY = Path(__file__).parent.parent
KERNEL_DIRECTORY = Path("aml_fast", "kernels")
TEST_FILES = [
    "tests/engine/test_differential.py",
    "tests/engine/test_kernels.py",
    "tests/engine/test_cover.py",
    "tests/spec/test_machine.py",
]
TESTS_FAILED_STATUS = 1

# A description, the file name, the original code, and its faulty replacement.
FAULTS = [
    (
        "the second block of 512 positives is never entered",
        "crossing.pxi",
        "if first % BLOCK_BITS == 0:\n",
        "if first % (2 * BLOCK_BITS) == 0:\n",
    ),
    (
        "a product equal to its principal partner is added",
        "crossing.pxi",
        "partner <= self.positions.data[i] <",
        "partner == self.positions.data[i] <",
    ),
    (
        "simplification starts one product early",
        "learner.pxi",
        "product_count > growth",
        "product_count >= growth",
    ),
    (
        "step 2 skips atoms that were not tested against one positive",
        "learner.pxi",
        "<= oldest_use\n",
        "<= oldest_use + 1\n",
    ),
    (
        "a pinning term that equals a closure counts twice",
        "dual.pxi",
        "== position_count - atom_size:",
        "== position_count - atom_size + 1:",
    ),
    (
        "a negative gets a second witness when its first was not marked",
        "selection.pxi",
        "self.has_unmarked = True",
        "self.has_unmarked = False",
    ),
    (
        "an atom below two left terms stays eligible for only one",
        "selection.pxi",
        "get_candidate(self, column)] == self.stage:",
        "get_candidate(self, column)] > self.stage:",
    ),
    (
        "a new principal atom does not extend the co-traces of its chain",
        "constraints.pxi",
        "range(position, self.chains.stops.data[position])",
        "range(position, position + 1)",
    ),
    (
        "only the first 512 indicators are indexed",
        "master.pxi",
        "range(0, indicator_count, 512)",
        "range(0, min(indicator_count, 512), 512)",
    ),
    (
        "a draw among over 256 atoms starts its chunk at the wrong rank",
        "cotraces.pxi",
        "counts[i] <= rank",
        "counts[i] < rank",
    ),
    (
        "marking by terms leaves out the last top",
        "crossing.pxi",
        "self.table.tops.get_length(term)",
        "self.table.tops.get_length(term) - 1",
    ),
    (
        "coverage by indicator leaves out the high half of each word",
        "simplification.pxi",
        "<int32_t>(atom[i] >> 32)",
        "0",
    ),
    (
        "dense coverage leaves out the first 32 indicators of each word",
        "simplification.pxi",
        "masks[column] = -<int32_t>(<uint32_t>columns >> column & 1)",
        "masks[column] = 0",
    ),
    (
        "coverage by position subtracts only one product for each word",
        "simplification.pxi",
        "list_word_bits(holders[w] & kept[w], w, end)",
        "list_word_bits(holders[w] & kept[w], w, end) - popcount(holders[w] & kept[w]) + 1",
    ),
    (
        "the draws of the last skipped visits are not counted",
        "simplification.pxi",
        "advance_state(state, self.skipped_draws.data[visit_count])",
        "state",
    ),
    (
        "a kept principal atom covers only 64 positions of its chain",
        "simplification.pxi",
        "if last < first or bits:",
        "if True:",
    ),
]


def build_and_test(checkout: Path) -> bool:
    """Build the baseline kernels of `checkout` in place, and return whether `TEST_FILES` pass."""
    installed = json.loads((checkout / "build/meson-info/intro-installed.json").read_bytes())
    modules = [
        KERNEL_DIRECTORY / path.name
        for path in map(Path, installed)
        if path.match(f"{KERNEL_DIRECTORY}/*.so") and not path.name.startswith("avx")
    ]
    build_command = ["ninja", "-C", "build", *map(str, modules)]
    subprocess.run(build_command, cwd=checkout, check=True, capture_output=True)
    for module in modules:
        shutil.copy(checkout / "build" / module, checkout / module)

    pytest_options = ["-x", "-k", "not other_kernel and not stubs", "--hypothesis-profile=verdict"]
    python_path = os.pathsep.join([str(checkout), str(checkout / "spec")])
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *pytest_options, *TEST_FILES],
        cwd=checkout,
        env=os.environ | {"AML_KERNELS": "baseline", "PYTHONPATH": python_path},
        capture_output=True,
        text=True,
    )
    for line in result.stdout.splitlines():
        if line.startswith("FAILED"):
            print(" ", line.partition(" - ")[0], flush=True)
    if result.returncode not in (0, TESTS_FAILED_STATUS):
        print(f"  pytest exited with status {result.returncode}", flush=True)
    return result.returncode == 0


def main() -> int:
    """Plant each of `FAULTS` in turn, and return the number that the tests missed."""
    missed_count = 0
    with tempfile.TemporaryDirectory() as temporary_directory:
        checkout = Path(temporary_directory, "checkout")
        ignored = shutil.ignore_patterns(".*", "build", "data", "*.so")
        shutil.copytree(ROOT_DIRECTORY, checkout, ignore=ignored)
        # Otherwise meson may build for another Python, and the tests import the installed kernels.
        native_file = Path(temporary_directory, "python.ini")
        native_file.write_text(f"[binaries]\npython = {sys.executable!r}\n", encoding="utf-8")
        options = ["-Doptimization=0", f"--native-file={native_file}"]
        setup_command = ["meson", "setup", "build", *options]
        subprocess.run(setup_command, cwd=checkout, check=True, capture_output=True)
        if not build_and_test(checkout):
            sys.exit("the tests fail with no fault planted")
        for description, file_name, original, replacement in FAULTS:
            path = checkout / KERNEL_DIRECTORY / file_name
            source = path.read_text(encoding="utf-8")
            if (count := source.count(original)) != 1:
                sys.exit(f"{file_name} must contain {original!r} once, not {count} times")
            path.write_text(source.replace(original, replacement), encoding="utf-8")
            print(description, flush=True)
            if build_and_test(checkout):
                missed_count += 1
            path.write_text(source, encoding="utf-8")
    print(f"detected {len(FAULTS) - missed_count} of {len(FAULTS)} faults")
    return missed_count


if __name__ == "__main__":
    sys.exit(main())
