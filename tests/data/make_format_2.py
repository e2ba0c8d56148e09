"""Write the format 2 fixtures. It ran once, on commit 66c3057; never run it on later code.

Each model is saved beside the outputs that it gave for the inputs in `format_2_inputs.py`.
"""

import contextlib
import json
import warnings
from pathlib import Path
from unittest import mock

from format_2_inputs import (
    CASES,
    CHECKPOINT_NOTE_LABELS,
    CHECKPOINT_NOTES,
    CHECKPOINT_X,
    CHECKPOINT_Y,
    compute_outputs,
)

from aml_learn import AMLClassifier, LeftOutWarning
from aml_learn.storage.checkpoint import Checkpoint

OUTPUT_DIRECTORY = Path(__file__).parent / "format_2"
CHECKPOINT_BATCH_COUNT = 4


def write_models():
    expected = {}
    for name, case in CASES.items():
        estimator = case.estimator_type(**case.parameters).fit(case.X, case.y)
        estimator.save(OUTPUT_DIRECTORY / f"{name}.aml")
        outputs = compute_outputs(estimator, case.X_test)
        expected[name] = {
            "atom_count": len(estimator.atoms_),
            "columns": [[c.name, c.kind, c.categories] for c in estimator.columns_],
            "predictions": estimator.predict(case.X_test).tolist(),
            "outputs": {key: values.round(8).tolist() for key, values in outputs.items()},
        }
    (OUTPUT_DIRECTORY / "expected.json").write_text(json.dumps(expected) + "\n")


def write_checkpoint(file_name, X, y):
    save = Checkpoint.save

    def save_and_interrupt(self, curve, if_due=False):
        if len(curve) == CHECKPOINT_BATCH_COUNT:
            save(self, curve)
            raise KeyboardInterrupt

    path = OUTPUT_DIRECTORY / file_name
    patch = mock.patch.object(Checkpoint, "save", save_and_interrupt)
    with patch, contextlib.suppress(KeyboardInterrupt):
        AMLClassifier("paper").fit(X, y, checkpoint=path)


if __name__ == "__main__":
    warnings.simplefilter("ignore", LeftOutWarning)
    OUTPUT_DIRECTORY.mkdir()
    write_models()
    write_checkpoint("checkpoint.npz", CHECKPOINT_X, CHECKPOINT_Y)
    write_checkpoint("notes.npz", CHECKPOINT_NOTES, CHECKPOINT_NOTE_LABELS)
