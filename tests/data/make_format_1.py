"""Write the format 1 fixtures. It ran once, on commit 02b16fa; never run it on later code.

Each model is saved beside the probabilities that it gave for the inputs in `format_1_inputs.py`.
"""

import json
from pathlib import Path

from format_1_inputs import CASES, RESUMED, VOTES

from aml_learn import AMLClassifier, paper

if __name__ == "__main__":
    directory, expected = Path(__file__).parent / "format_1", {}
    for name, (parameters, X, y) in CASES.items():
        model = AMLClassifier(**parameters).fit(X, y)
        model.save(directory / f"{name}.aml")
        expected[name] = {
            "probabilities": model.predict_proba(X).tolist(),
            "atoms": len(model.atoms_),
            "rules": sorted(rule.text for rule in model.rules(None))[:5],
        }
    (directory / "answers.json").write_text(json.dumps(expected) + "\n")
    for name, X in RESUMED.items():
        AMLClassifier("paper").fit(X, VOTES).save(directory / f"{name}.aml")
    parameters, X, y = CASES["paper"]
    paper.BATCHES = 7  # As if the run were stopped early.
    AMLClassifier(**parameters).fit(X, y, checkpoint=directory / "checkpoint.npz")
    for name, X in RESUMED.items():
        AMLClassifier("paper").fit(X, VOTES, checkpoint=directory / f"{name}.npz")
