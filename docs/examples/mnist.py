"""Learn handwritten digits by sparse crossing. docs/tutorials/mnist.md explains each step."""

import argparse
import math
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import aml_fast as aml  # or aml_ref

INK_THRESHOLD = 25.6
TRAINING_IMAGE_COUNT = 50_000
DIGIT_COUNT = 10
ATOMS_PER_DIGIT = 10

# Indexed by the codes of `encode_pixels`.
PIXEL_CHARACTERS = ".#o*"
PIXEL_COLORS = np.array([(0, 0, 0, 0), (0, 0.2, 0.7, 1), (0.9, 0.45, 0, 1), (0, 0, 0, 1)])


class Digits(NamedTuple):
    """Images of shape (n_images, height, width), and their labels of shape (n_images,)."""

    images: NDArray[Any]
    labels: NDArray[np.integer[Any]]

    @property
    def levels(self) -> NDArray[np.uint8]:
        """The images as levels. Pixel p has two constants: 2p for "ink" and 2p + 1 for "blank"."""
        is_ink = self.images.reshape(len(self.images), -1) > INK_THRESHOLD
        return np.stack([is_ink, ~is_ink], axis=2).reshape(len(is_ink), -1).view(np.uint8)


def read_digits(path: Path | None) -> tuple[Digits, Digits]:
    """Return the training and test digits in `path`, or scikit-learn's small ones for None."""
    if path is None:
        from sklearn.datasets import load_digits

        dataset = load_digits()
        # Their intensities run to 16, and only the darker half makes a clear stroke.
        images, labels = (dataset.images > 7) * 255, dataset.target
        return Digits(images[::2], labels[::2]), Digits(images[1::2], labels[1::2])
    with np.load(path) as file:
        arrays = {name.lower(): array for name, array in file.items()}
    images, labels = (arrays[name][:TRAINING_IMAGE_COUNT] for name in ("x_train", "y_train"))
    return Digits(images, labels), Digits(arrays["x_test"], arrays["y_test"])


def get_digit_terms(model: aml.Atomization) -> list[aml.Term]:
    """Return the term of each digit. `embed` puts their constants after those of the pixels."""
    constant_count = model.signature.size
    return [aml.Term({c}) for c in range(constant_count - DIGIT_COUNT, constant_count)]


def measure_error(model: aml.Atomization, test: Digits) -> float:
    """Return the fraction of `test` that is misclassified by fewest misses."""
    predictions = aml.fewest_misses(model, get_digit_terms(model), aml.Levels(test.levels))
    return float(np.mean(test.labels != predictions))


def train_model(
    training: Digits, test: Digits, last_batch: int, options: aml.Options, threads: int
) -> aml.Atomization:
    """Run batches 0 to `last_batch`, and return the model. `test` only shows the progress."""
    levels = training.levels
    theory = aml.embed(levels, training.labels, [1] * levels.shape[1], DIGIT_COUNT).theory
    print(f"{len(theory.positive):,} positive and {len(theory.negative):,} negative duples")
    trainer = aml.Trainer(theory.signature, seed=0, options=options, threads=threads)
    cpu_seconds = wall_seconds = 0.0
    print("batch  indicators  master      union    CPU s   wall s  test error")
    for batch in range(last_batch + 1):
        cpu_start, wall_start = time.process_time(), time.perf_counter()
        report = trainer.step(theory, aml.tutorial_schedule)
        cpu_seconds += time.process_time() - cpu_start
        wall_seconds += time.perf_counter() - wall_start
        if batch in (10, 22, 50, last_batch) or (batch and batch % 100 == 0):
            sizes = f"{report.indicators:12,}{report.master:8,}{report.union:11,}"
            times = f"{cpu_seconds:9.1f}{wall_seconds:9.1f}"
            print(f"{batch:5}{sizes}{times}{measure_error(trainer.tested, test):12.2%}", flush=True)
    # These atoms respect the positives of a later batch than their own.
    return trainer.tested


def encode_pixels(atom: aml.Atom, shape: tuple[int, ...]) -> NDArray[np.int64]:
    """Return for each pixel 1 if `atom` has its "ink", 2 for its "blank", 3 for both, else 0."""
    is_in_atom = np.isin(np.arange(2 * math.prod(shape)), list(atom))
    return np.reshape(is_in_atom[::2] + 2 * is_in_atom[1::2], shape)


def print_atom_summary(model: aml.Atomization, shape: tuple[int, ...]) -> None:
    """Print the size spectrum of `model`, and its largest atom as an image of this `shape`."""
    spectrum = aml.size_spectrum(model)
    print(f"\n{len(model):,} atoms, as size: count")
    print(*(f"{size}: {count:,}" for size, count in spectrum.items()), sep="  ")
    if not spectrum:
        return
    largest = model[int(np.argmax(model.sizes()))]
    digits = [digit for digit, term in enumerate(get_digit_terms(model)) if term <= largest]
    print(f"\nThe largest has {len(largest)} constants: digit {digits}, # ink, o blank, * both")
    for row in encode_pixels(largest, shape):
        print("".join(PIXEL_CHARACTERS[code] for code in row))


def plot_atoms(
    model: aml.Atomization, shape: tuple[int, ...], path: Path, background: Digits | None = None
) -> None:
    """Plot random atoms of each digit to `path`, as images of this `shape`.

    `model` is any model of either engine over these pixels and digits. With `background`, the
    atoms lie over a faint mean image of their digit.
    """
    from matplotlib.figure import Figure

    figure = Figure((8, 8.3), layout="constrained")
    grid = figure.subplots(DIGIT_COUNT, ATOMS_PER_DIGIT, subplot_kw={"xticks": [], "yticks": []})
    order = np.random.default_rng(0).permutation(len(model)).tolist()
    for digit, (term, row) in enumerate(zip(get_digit_terms(model), grid, strict=True)):
        mean_image = np.zeros(shape)
        if background is not None:
            mean_image = background.images[background.labels == digit].mean(axis=0)
        atoms = (model[index] for index in order if term <= model[index])
        for axes, atom in zip(row, atoms, strict=False):
            axes.imshow(mean_image, cmap="Greys", vmin=0, vmax=900)
            axes.imshow(PIXEL_COLORS[encode_pixels(atom, shape)], interpolation="nearest")
    figure.suptitle(
        "Every training image of the digit is inked on a blue pixel or blank on an orange"
    )
    figure.savefig(path, dpi=100)


def print_detection_rates(
    model: aml.Atomization, test: Digits, digit: int, cutoffs: list[int]
) -> None:
    """Print the error rates of accepting an image as `digit` with at most each cutoff of misses."""
    term = get_digit_terms(model)[digit]
    misses = np.ravel(aml.miss_counts(model, [term], aml.Levels(test.levels)))
    digit_misses, other_misses = misses[test.labels == digit], misses[test.labels != digit]
    print(f"\nMisses of ten images of {digit}:", *digit_misses[:10])
    print("Misses of ten other images:", *other_misses[:10])
    for cutoff in cutoffs:
        print(
            f"At most {cutoff} misses: {np.mean(other_misses <= cutoff):.2%} false positives, "
            f"{np.mean(digit_misses > cutoff):.2%} false negatives"
        )


def load_digit_model(path: Path, shape: tuple[int, ...]) -> aml.Atomization:
    """Return the model in `path`, or raise `ValueError` if it is not for images of this `shape`."""
    model = aml.load_model(path)
    expected_count = 2 * math.prod(shape) + DIGIT_COUNT
    if model.signature.size != expected_count:
        raise ValueError(
            f"the model in {str(path)!r} has {model.signature.size} constants, "
            f"but images of shape {shape} need {expected_count}"
        )
    return model


def main() -> None:
    """Train or load a model, and report on its atoms."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="an .npz: x_train, y_train, x_test, ...")
    parser.add_argument("--last-batch", type=int, default=100, help="the original ends at 922")
    parser.add_argument("--form", choices=["fresh", "minimal"], default="fresh")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--digit", type=int, choices=range(DIGIT_COUNT), default=0)
    parser.add_argument("--cutoffs", type=int, nargs="+", default=[0, 10, 100], help="in misses")
    parser.add_argument(
        "--picture", dest="plot_path", type=Path, help="plot 100 atoms here; needs Matplotlib"
    )
    parser.add_argument("--save", type=Path, help="write the model to this file")
    parser.add_argument("--model", type=Path, help="inspect this saved model instead of training")
    args = parser.parse_args()

    training, test = read_digits(args.data)
    shape = training.images.shape[1:]
    if args.model:
        try:
            model = load_digit_model(args.model, shape)
        except (OSError, ValueError) as error:
            parser.error(str(error))
    else:
        options = aml.Options(trace_constraints=args.form)
        model = train_model(training, test, args.last_batch, options, args.threads)
    if args.save:
        model.save(args.save)
    print_atom_summary(model, shape)
    print_detection_rates(model, test, args.digit, args.cutoffs)
    if args.plot_path:
        plot_atoms(model, shape, args.plot_path, background=training)
    if sys.platform != "win32":
        import resource

        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # bytes on macOS, else kilobytes
        print(f"\nPeak memory: {peak >> (20 if sys.platform == 'darwin' else 10):,} MB")


if __name__ == "__main__":
    main()
