"""An interrupted paper-preset run resumes from its checkpoint, also from a released one."""

import itertools
import shutil
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_wine

import aml_spec
from aml_learn import AMLClassifier, LeftOutWarning
from aml_learn.serialization import Checkpoint
from tests.data import format_1_inputs, format_2_inputs
from tests.helpers.model_files import read_members, write_members
from tests.helpers.paths import DATA_DIRECTORY

X_WINE, Y_WINE = load_wine(return_X_y=True)
RELEASED_CHECKPOINTS = {
    "format_1/checkpoint.npz": format_1_inputs.CASES["paper"][1:],
    "format_1/voters.npz": (format_1_inputs.VOTERS, format_1_inputs.VOTES),
    "format_1/towns.npz": (format_1_inputs.TOWNS, format_1_inputs.VOTES),
    "format_2/checkpoint.npz": (format_2_inputs.CHECKPOINT_X, format_2_inputs.CHECKPOINT_Y),
    "format_2/notes.npz": (
        format_2_inputs.CHECKPOINT_NOTES,
        format_2_inputs.CHECKPOINT_NOTE_LABELS,
    ),
}


def fit_and_interrupt(model, X, y, path, batch_count):
    """Fit until `batch_count` batches are saved, and return the batch numbers that ran."""
    completed_batches = []

    def save_and_interrupt(checkpoint, batch_sizes):
        completed_batches.append(len(batch_sizes))
        if len(batch_sizes) == batch_count:
            checkpoint.save(batch_sizes)
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "save_if_due", save_and_interrupt)
        model.fit(X, y, checkpoint=path)
    return completed_batches


@pytest.fixture
def restored(monkeypatch):
    """The theory and the trainer's state just after the last checkpoint was restored."""
    snapshot, restore_trainer = SimpleNamespace(), Checkpoint.restore_trainer

    def restore_and_record(checkpoint):
        batch_sizes = restore_trainer(checkpoint)
        snapshot.curve = list(batch_sizes)
        snapshot.theory, snapshot.state = checkpoint.theory, checkpoint.trainer.state
        snapshot.streak = checkpoint.trainer.streak
        return batch_sizes

    monkeypatch.setattr(Checkpoint, "restore_trainer", restore_and_record)
    return snapshot


def unpack_generators(arrays, name):
    constants, starts = arrays[f"{name}.constants"].tolist(), arrays[f"{name}.starts"]
    return [constants[start:stop] for start, stop in itertools.pairwise(starts)]


@pytest.mark.parametrize("engine", ["fast", "ref"])
def test_resumed_run_equals_uninterrupted_run(tmp_path, engine):
    X, y = (X_WINE, Y_WINE) if engine == "fast" else (X_WINE[::25, :2], Y_WINE[::25])
    expected = AMLClassifier("paper").fit(X, y)
    expected_curve = expected.model_.history.batch_sizes
    model, path = AMLClassifier("paper", engine=engine), tmp_path / "run"
    assert fit_and_interrupt(model, X, y, path, 3) == [1, 2, 3]
    # This interruption falls inside the streak of batches that ends the run.
    late_batch = len(expected_curve) - 5
    assert fit_and_interrupt(model, X, y, path, late_batch) == list(range(4, late_batch + 1))
    for _ in "resumed", "already finished":
        model.fit(X, y, checkpoint=path)
        assert model.atoms_ == expected.atoms_
        assert_array_equal(model.model_.history.batch_sizes, expected_curve)
        assert_array_equal(model.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize("name", RELEASED_CHECKPOINTS)
def test_released_checkpoint_opens_whole_and_resumes_to_valid_model(tmp_path, restored, name):
    (X, y), path = RELEASED_CHECKPOINTS[name], shutil.copy(DATA_DIRECTORY / name, tmp_path)
    header, arrays = read_members(path)
    model = AMLClassifier("paper").fit(X, y, checkpoint=path)

    state, signature = restored.state, restored.theory.signature
    for atoms_name, atoms in ("master", state.master), ("union", state.union):
        generators = [sorted(signature.generators(atom)) for atom in atoms]
        assert generators == unpack_generators(arrays, atoms_name)
    terms = unpack_generators(arrays, "stored")
    assert terms
    assert list(state.stored) == list(
        map(signature.check_duple, itertools.batched(terms, 2, strict=True))
    )
    assert (state.tested, state.skip) == (header["tested"], header["skip"])
    assert restored.streak == header["streak"]
    assert_array_equal(restored.curve, arrays["curve"])

    curve = model.model_.history.batch_sizes
    assert len(curve) > len(arrays["curve"])
    assert_array_equal(curve[: len(arrays["curve"])], arrays["curve"])
    assert len(model.atoms_)
    aml_spec.verify(list(model.atoms_), restored.theory)

    assert AMLClassifier("paper").fit(X, y, checkpoint=path).atoms_ == model.atoms_
    # With other labels, no word of the notes is predictive, so their column is dropped.
    expected_warning = pytest.warns(LeftOutWarning) if "notes" in name else nullcontext()
    with expected_warning, pytest.raises(ValueError, match="other data"):
        model.fit(X, np.roll(y, 1), checkpoint=path)


def test_checkpoint_of_another_run_is_rejected_and_kept(tmp_path):
    path = tmp_path / "run"
    model = AMLClassifier("paper").fit(X_WINE[::4], Y_WINE[::4], checkpoint=path)
    original_bytes = path.read_bytes()
    with pytest.raises(ValueError, match="other data"):
        model.fit(X_WINE[1::4], Y_WINE[1::4], checkpoint=path)
    with pytest.raises(ValueError, match="other data"):
        model.set_params(random_state=1).fit(X_WINE[::4], Y_WINE[::4], checkpoint=path)
    with pytest.raises(ValueError, match="preset='paper'"):
        AMLClassifier().fit(X_WINE, Y_WINE, checkpoint=path)
    assert path.read_bytes() == original_bytes


@pytest.mark.parametrize("name", ["master", "union", "stored"])
def test_invalid_index_does_not_reach_kernels(tmp_path, name):
    model, path = AMLClassifier("paper"), tmp_path / "run.npz"
    fit_and_interrupt(model, X_WINE, Y_WINE, path, 2)
    header, arrays = read_members(path)
    arrays[f"{name}.constants"][-1] = 2**30
    write_members(path, header, arrays)
    with pytest.raises(ValueError, match=r"not a usable checkpoint.*does not exist"):
        model.fit(X_WINE, Y_WINE, checkpoint=path)


@pytest.mark.parametrize("key", ["tested", "skip", "streak"])
@pytest.mark.parametrize("value", [None, -1, 10**6, "1"])
def test_invalid_counter_is_rejected(tmp_path, key, value):
    (X, y), path = RELEASED_CHECKPOINTS["format_2/checkpoint.npz"], tmp_path / "run.npz"
    header, arrays = read_members(DATA_DIRECTORY / "format_2/checkpoint.npz")
    write_members(path, header | {key: value}, arrays)
    with pytest.raises(ValueError, match=f"not a usable checkpoint file: .*{key}"):
        AMLClassifier("paper").fit(X, y, checkpoint=path)
