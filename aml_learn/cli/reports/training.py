"""The output of `aml fit`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aml_learn.cli.inputs.dataset import LabeledDataset
from aml_learn.cli.inputs.model_data import get_class_names
from aml_learn.cli.options import TrainingOptions
from aml_learn.constraints.validation import get_monotonic_columns
from aml_learn.inspection.formatting import describe_decision
from aml_learn.inspection.summary import describe_model
from aml_learn.model import Model
from aml_learn.preprocessing import format_list
from aml_learn.tasks import BinaryTask
from aml_learn.training import encode_targets

MAX_PRINTED_NAMES = 12
MAX_PRINTED_VIOLATIONS = 5
DROP_REASONS = {"identifier": "identifiers", "text": "text with only rare words"}
"""The wording of each column kind that does not explain by itself why a column is dropped."""
NUMERIC_LABEL = re.compile(r"\W{0,2}\d")


@dataclass(frozen=True)
class TrainingReport:
    """A summary of a `model` that was trained on `dataset` and saved at `model_path`."""

    model: Model
    dataset: LabeledDataset
    model_path: Path
    seconds: float

    def to_json(self) -> dict[str, Any]:
        """Return the JSON object of `aml fit --json`."""
        model, dataset = self.model, self.dataset
        document: dict[str, Any] = {
            "model": str(self.model_path),
            "rows": len(dataset),
            "unlabelled_rows": dataset.unlabeled_row_count,
            "target": dataset.target_name,
            "task": dataset.task_name,
        }
        if dataset.is_regression:
            document["range"] = [dataset.y.min(), dataset.y.max()]
        else:
            counts = Counter(dataset.y.tolist())
            classes = model.task.classes.tolist()
            document["classes"] = {str(label): counts[label] for label in classes}
        if model.task.reported_index is not None:
            document["positive_label"] = get_class_names(model)[model.task.reported_index]
            document["threshold"] = model.task.threshold
        document.update(dataset.role_columns.items())
        if monotonic_signs := self._get_monotonic_signs():
            document["monotone"] = monotonic_signs
        if violations := self._locate_violations():
            document["knowledge"] = violations
        return document | {
            "columns": self._get_used_columns(),
            "left_out": self._get_dropped_columns(),
            "image_shape": model.schema.image_shape,
            "atoms": len(model.atoms),
            "seconds": round(self.seconds, 3),
        }

    def format_lines(self, options: TrainingOptions) -> Iterator[str]:
        """Yield the lines of the text output. They include the whole of a short model."""
        model, dataset = self.model, self.dataset
        unit = "images" if model.schema.image_shape else "rows"
        yield (
            f"Learned {len(model.atoms):,} atoms from {len(dataset):,} {unit} "
            f"in {self.seconds:.1f} s, and saved them to {self.model_path}"
        )
        yield describe_task(dataset, options)
        if model.task.is_classification:
            names = get_class_names(model)
            yield _format_names("Classes", [names[index] for index in model.task.print_order])
        for role, name in dataset.role_columns.items():
            yield f"{role.capitalize()}s: {name!r}"
        yield from self._format_columns()
        yield from self._format_constraints()
        if model.is_distilled:
            yield ""
            yield from describe_model(model).split("\n")
        else:
            yield from describe_decision(model.task)

    def _format_columns(self) -> Iterator[str]:
        """Yield a line for each kind of used column, then for each reason to drop a column."""
        names_by_title = defaultdict(list)
        for name, kind in self._get_used_columns().items():
            names_by_title[f"{kind.capitalize()} columns"].append(name)
        for name, kind in self._get_dropped_columns().items():
            names_by_title[f"Dropped as {DROP_REASONS.get(kind, kind)}"].append(name)
        for title, names in names_by_title.items():
            yield _format_names(title, names)

    def _format_constraints(self) -> Iterator[str]:
        """Yield a line for each monotonic direction, then for each rule with its violations."""
        subject = repr(self.dataset.target_name)
        if isinstance(task := self.model.task, BinaryTask):
            subject = f"The probability of {get_class_names(self.model)[task.positive_index]!r}"
        signs = self._get_monotonic_signs()
        for sign, trend in (1, "non-decreasing"), (-1, "non-increasing"):
            if names := [name for name, column_sign in signs.items() if column_sign == sign]:
                yield f"{subject} is {trend} in: {format_list(names, MAX_PRINTED_NAMES)}"
        for rule, locations in self._locate_violations().items():
            line = f"Always holds: {rule}"
            if locations:
                line += f"  [violated on {format_list(locations, MAX_PRINTED_VIOLATIONS, str)}]"
            yield line

    def _get_used_columns(self) -> dict[str, str]:
        """Return the kind of each column that the model uses, by name."""
        return {column.name: column.kind for column in self.model.schema.columns if column.is_used}

    def _get_dropped_columns(self) -> dict[str, str]:
        """Return the kind of each unused column, other than the weights, groups and times."""
        role_names = self.dataset.role_columns.values()
        dropped_columns = self.model.schema.dropped_columns
        return {name: kind for name, kind in dropped_columns.items() if name not in role_names}

    def _get_monotonic_signs(self) -> dict[str, int]:
        """Return 1 or -1 for each monotonic column, by name."""
        return get_monotonic_columns(self.model.constraints, self.model.schema, self.model.task)

    def _locate_violations(self) -> dict[str, list[str]]:
        """Return, for each rule, the location in the file of each row that violates it."""
        model = self.model
        if not model.constraints.rules:
            return {}
        table = self.dataset.get_table()
        encoded_y = encode_targets(model.task, self.dataset.y, len(self.dataset))
        violations = model.constraints.find_violations(model.encode_rows(table), encoded_y)
        return {
            rule.text: list(map(table.format_location, violations.get(rule.text, ())))
            for rule in model.constraints.rules
        }


def describe_task(dataset: LabeledDataset, options: TrainingOptions) -> str:
    """Return a line that names the task and, if it was inferred, the flag that overrides it."""
    name = repr(dataset.target_name) if dataset.target_name else "the target"
    y, hint = dataset.y, None
    if dataset.is_regression:
        line = f"Regression: {name} is a number from {y.min():,.7g} to {y.max():,.7g}"
        hint = "--task classification learns classes"
    else:
        labels = set(map(str, y.tolist()))
        line = f"Classification: {name} has {len(labels):,} classes"
        if len(labels) > 2 and all(map(NUMERIC_LABEL.match, labels)):
            hint = "--task regression learns it as a number"
    return f"{line} ({hint})" if hint and options.task is None else line


def _format_names(title: str, names: list[str]) -> str:
    """Return a line such as "Classes (2): 'no', 'yes'"."""
    return f"{title} ({len(names):,}): {format_list(names, MAX_PRINTED_NAMES)}"
