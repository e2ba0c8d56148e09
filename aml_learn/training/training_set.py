"""The encoded, imputed and weighted rows that a learner receives."""

from dataclasses import dataclass, replace
from functools import cached_property

from aml_learn.arrays import Floats, Indices, Ints, Mask
from aml_learn.features import FeatureLayout
from aml_learn.preprocessing import EncodedTable
from aml_learn.tasks import Task


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """Training rows with their standardized targets. Indexing selects rows."""

    layout: FeatureLayout
    table: EncodedTable
    task: Task
    y: Floats
    sample_weight: Floats
    """Sums to about the number of independent rows."""
    folds: Indices
    """The fold that holds out each row, or `NO_FOLD`."""
    monotonic_signs: Floats | None = None
    """1, -1 or 0 for each feature that is not a projection. None if all are unconstrained."""
    mean_repeats: float = 1.0
    """The number of rows per distinct row."""
    seasonal_dates: tuple[int, ...] = ()
    """The numeric features that are dates from which calendar features were derived."""

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Indices | Mask) -> TrainingSet:
        return replace(
            self,
            table=self.table[rows],
            y=self.y[rows],
            sample_weight=self.sample_weight[rows],
            folds=self.folds[rows],
        )

    def __sizeof__(self) -> int:
        # Dask sends an argument that it measures as large once, instead of with every task.
        table = self.table
        return int(table.numeric.nbytes + table.codes.nbytes + table.sparse_features.data.nbytes)

    @cached_property
    def prior(self) -> Floats:
        """The best constant scores, of shape (n_outputs,)."""
        return self.task.compute_prior(self.y, self.sample_weight)

    @property
    def strata(self) -> Ints:
        """Each row's class index, or 0 for regression."""
        return self.task.get_strata(self.y)
