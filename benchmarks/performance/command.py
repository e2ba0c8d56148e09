"""CPU time and peak memory of each `aml` command on generated files, beside an XGBoost script.

Usage: python -m benchmarks.performance.command [FILE ...]
Each FILE is a key of FILE_WRITERS. The default is DEFAULT_FILES, which take two CPU minutes.

Every measurement is for a new process, so it includes start-up. Both sides use one thread to learn.
The script reads with pandas or Pillow, has XGBoost's default parameters, and explains by
`pred_contribs`. It is told each file's format and its columns of dates, and prints no rules.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image

AML = [sys.executable, "-m", "aml_learn"]
STARTUP_COMMANDS = {
    "import aml_learn": [sys.executable, "-c", "import aml_learn"],
    "from aml_learn import load": [sys.executable, "-c", "from aml_learn import load"],
    "import xgboost": [sys.executable, "-c", "import xgboost"],
    "aml --help": [*AML, "--help"],
    "aml demo": [*AML, "demo"],
}
COMMANDS = {
    "fit": "fit {} --target label --model model.aml --jobs 1",
    "predict": "predict model.aml {}",
    "predict sets": "predict model.aml {} --set",
    "evaluate": "evaluate model.aml {}",
    "drift": "drift model.aml {}",
    "rules": "explain model.aml",
    "explain one": "explain model.aml {} --row 1",
    "explain all": "explain model.aml {}",
}
EXTRA_COMMANDS = {
    "counterfactual": "explain model.aml {} --row 1 --counterfactual 'class 0'",
    "export": "export model.aml --output model.onnx",
    "report": "report {} --target label --output report.html --jobs 1",
    "cross-validate": "evaluate {} --target label --jobs 1",
    "fit a regressor": "fit {} --target a --model other.aml --jobs 1",
    "predict intervals": "predict other.aml {} --interval",
    "fit with groups": "fit {} --target label --group day --model other.aml --jobs 1",
    "fit monotonic": "fit {} --target label --increasing c --model other.aml --jobs 1",
    "fit short": "fit {} --target label --max-conditions 30 --model other.aml --jobs 1",
    "sql": "sql other.aml",
}
XGBOOST_TASKS = ("fit", "predict", "explain all")
DEFAULT_FILES = ("small.csv", "medium.csv", "wide.csv", "categories.csv")
FILES_WITH_EXTRA_COMMANDS = ("small.csv", "long.csv")
"""EXTRA_COMMANDS would take most of the run if every file had them."""


def add_labels(columns: dict[str, Any], signal: NDArray[Any], class_count: int = 2) -> pl.DataFrame:
    """Return `columns` with a column `label`: the quantile bin of `signal` plus noise."""
    noisy = signal + np.random.default_rng(1).normal(0, signal.std() / 3, len(signal))
    labels = noisy.argsort().argsort() * class_count // len(signal)
    return pl.DataFrame(columns | {"label": [f"class {label}" for label in labels]})


def make_mixed_table(row_count: int) -> pl.DataFrame:
    """Return an id, eight numeric columns with missing values, four categorical and a date."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(8, row_count)).round(4)
    words = rng.choice(["north", "south", "east", "west"], (4, row_count))
    signal = values[0] * values[1] + values[2] + (words[0] == "north")
    values[rng.random(values.shape) < 0.02] = np.nan
    columns = {
        "id": [f"r{row}" for row in range(row_count)],
        **dict(zip("abcdefghijkl", [*values, *words], strict=True)),
        "day": np.datetime64("2020-01-01") + rng.integers(1500, size=row_count),
    }
    return add_labels(columns, signal).fill_nan(None)


def make_wide_table() -> pl.DataFrame:
    """Return 200 rows of 5,000 numeric columns."""
    values = np.random.default_rng(0).normal(size=(5000, 200)).round(4)
    return add_labels(
        {f"x{index}": column for index, column in enumerate(values)}, values[:5].sum(axis=0)
    )


def make_categorical_table() -> pl.DataFrame:
    """Return 10,000 rows of ten columns with 500 categories each, in ten classes."""
    codes = np.random.default_rng(0).integers(500, size=(10, 10_000))
    columns = {
        f"x{index}": [f"town {code}" for code in column] for index, column in enumerate(codes)
    }
    return add_labels(columns, codes[0] + codes[1], class_count=10)


def make_date_table() -> pl.DataFrame:
    """Return 50,000 rows of five timestamps, to the second."""
    seconds = np.random.default_rng(0).integers(10**8, size=(5, 50_000))
    columns = {
        f"x{index}": (1000 * column).astype("M8[ms]") for index, column in enumerate(seconds)
    }
    return add_labels(columns, seconds[0] - seconds[1])


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    """Write `frame` as CSV, with the day first in dates."""
    frame.write_csv(path, date_format="%d/%m/%Y", datetime_format="%d/%m/%Y %H:%M:%S")


def make_images(count: int) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Return noisy images of 28 by 28 pixels, with a bar whose position gives the class."""
    rng = np.random.default_rng(0)
    images, labels = rng.integers(200, size=(count, 28, 28), dtype=np.uint8), np.arange(count) % 10
    images[np.arange(count), 4 + 2 * labels] += 55
    return images, labels


def write_image_directory(path: Path) -> None:
    """Write 5,000 PNG files, in a subdirectory for each class."""
    for index, (image, label) in enumerate(zip(*make_images(5000), strict=True)):
        (path / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path / str(label) / f"{index}.png")


def write_archive(path: Path) -> None:
    """Write 5,000 images and their labels as a `.npz` file."""
    images, labels = make_images(5000)
    np.savez(path, X=images, y=labels)


FILE_WRITERS: dict[str, Callable[[Path], None]] = {
    "small.csv": lambda path: write_csv(make_mixed_table(1000), path),
    "medium.csv": lambda path: write_csv(make_mixed_table(20_000), path),
    "long.csv": lambda path: write_csv(make_mixed_table(100_000), path),
    "long.parquet": lambda path: make_mixed_table(100_000).write_parquet(path),
    "wide.csv": lambda path: write_csv(make_wide_table(), path),
    "categories.csv": lambda path: write_csv(make_categorical_table(), path),
    "dates.csv": lambda path: write_csv(make_date_table(), path),
    "images": write_image_directory,
    "images.npz": write_archive,
}


def write_file(path: Path) -> None:
    """Generate the file that FILE_WRITERS has under the name of `path`."""
    FILE_WRITERS[path.name](path)


def profile_process(arguments: list[str], directory: str) -> str:
    """Run a command in `directory`, and return its CPU time and peak memory as text."""
    process = subprocess.Popen(arguments, cwd=directory, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(arguments)} failed")
    return f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss / 1024:.0f} MB"


def time_file(name: str, directory: str) -> None:
    """Generate the file `name`, and print a table row for each command on it."""
    # A child's peak memory starts at its parent's, so this process must stay small.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_file, Path(directory, name)).result()
    for task, command in (
        COMMANDS | (EXTRA_COMMANDS if name in FILES_WITH_EXTRA_COMMANDS else {})
    ).items():
        aml_usage = profile_process([*AML, *shlex.split(command.format(name))], directory)
        script = [
            sys.executable,
            str(Path(__file__).resolve().with_name("xgboost_script.py")),
            task,
            name,
        ]
        xgboost_usage = profile_process(script, directory) if task in XGBOOST_TASKS else ""
        print(f"| {name} | {task} | {aml_usage} | {xgboost_usage} |", flush=True)


def main(names: list[str]) -> None:
    """Run the benchmark on the files with these `names`, or on DEFAULT_FILES."""
    if unknown := set(names).difference(FILE_WRITERS):
        sys.exit(f"no file {min(unknown)!r}; choose from {', '.join(FILE_WRITERS)}")
    with tempfile.TemporaryDirectory() as directory:
        print("| File | Task | aml | XGBoost |\n|---|---|--:|--:|")
        for task, arguments in STARTUP_COMMANDS.items():
            print(
                f"| | `{task}` | {profile_process(arguments, directory).partition(',')[0]} | |",
                flush=True,
            )
        for name in names or DEFAULT_FILES:
            time_file(name, directory)


if __name__ == "__main__":
    main(sys.argv[1:])
