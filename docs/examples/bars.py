"""Learn "has a vertical bar" from noisy images. Usage: python bars.py [OUTPUT.png]."""

import itertools
import random
import sys
from pathlib import Path

import aml_fast as aml  # or aml_ref

PLOT_ROWS, PLOT_COLUMNS = 3, 8
# A pixel's index here has bit 0 set if the atom has its "on", and bit 1 if it has its "off".
PIXEL_COLORS = {"not in the atom": "#eeeeee", "on": "#1f4e8c", "off": "#e69f00", "both": "black"}


class BarsTask:
    """Random square images. Each is the product of on[row,column] or off[row,column] per pixel."""

    def __init__(self, side: int, noise: float, seed: int = 0) -> None:
        self.side, self.noise, self.rng = side, noise, random.Random(seed)
        vocabulary = aml.Vocabulary()
        self.on = vocabulary.family("on", range(side), range(side))
        self.off = vocabulary.family("off", range(side), range(side))
        self.bar = vocabulary.constant("bar")
        self.signature = vocabulary.signature

    def sample_image(self, has_bar: bool) -> aml.Term:
        """Return a random image that has a fully lit column exactly when `has_bar` is true."""
        indices = range(self.side)
        while True:
            bar_column = self.rng.choice(indices) if has_bar else None
            lit = {
                (row, column)
                for row, column in self.on
                if column == bar_column or self.rng.random() < self.noise
            }
            if has_bar == any(all((row, column) in lit for row in indices) for column in indices):
                return aml.join(self.on[p] if p in lit else self.off[p] for p in self.on)

    def train_model(self, batch_count: int, images_per_class: int) -> aml.Atomization:
        """Train on new images in each batch: bar ≤ image if it has a bar, else bar ≰ image."""
        trainer = aml.Trainer(self.signature, options=aml.Options(trace_constraints="minimal"))
        for _ in range(batch_count):
            positive = [(self.bar, self.sample_image(True)) for _ in range(images_per_class)]
            negative = [(self.bar, self.sample_image(False)) for _ in range(images_per_class)]
            trainer.enforce(positive, negative)
        # These atoms respect positives that came after them.
        return trainer.tested

    def measure_error(self, model: aml.Atomization, image_count: int) -> float:
        """Return the error rate of "bar ≤ image" on new images, half of which have a bar."""
        labels = [True, False] * (image_count // 2)
        counts = aml.miss_counts(model, [self.bar], map(self.sample_image, labels))
        errors = [(count == 0) != label for (count,), label in zip(counts, labels, strict=True)]
        return sum(errors) / len(errors)

    def plot_atoms(self, model: aml.Atomization, path: Path) -> None:
        """Plot atoms below `bar`, evenly spaced from the smallest to the largest, to `path`."""
        from matplotlib.colors import ListedColormap
        from matplotlib.figure import Figure
        from matplotlib.layout_engine import ConstrainedLayoutEngine
        from matplotlib.patches import Patch

        atoms = sorted((atom for atom in model if self.bar <= atom), key=len)
        panel_count = PLOT_ROWS * PLOT_COLUMNS
        indices = sorted({k * (len(atoms) - 1) // (panel_count - 1) for k in range(panel_count)})
        colormap = ListedColormap(list(PIXEL_COLORS.values()))
        figure = Figure(figsize=(8, 3.9), layout=ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.08))
        for panel, index in enumerate(indices, 1):
            codes = [
                (self.on[p] <= atoms[index]) + 2 * (self.off[p] <= atoms[index]) for p in self.on
            ]
            rows = list(itertools.batched(codes, self.side, strict=True))
            axes = figure.add_subplot(PLOT_ROWS, PLOT_COLUMNS, panel, aspect="equal")
            axes.pcolormesh(rows[::-1], cmap=colormap, vmin=0, vmax=3, edgecolors="white")
            axes.set_axis_off()
        figure.suptitle(f"{len(indices)} of the {len(atoms)} atoms below bar, smallest first")
        handles = [Patch(color=color, label=label) for label, color in PIXEL_COLORS.items()]
        figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False)
        figure.savefig(path, dpi=100)


if __name__ == "__main__":
    task = BarsTask(side=6, noise=0.3)
    model = task.train_model(batch_count=30, images_per_class=1000)
    print(f"error on 10,000 new images: {task.measure_error(model, 10_000):.2%}")
    if len(sys.argv) > 1:
        task.plot_atoms(model, Path(sys.argv[1]))
