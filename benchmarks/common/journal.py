"""Results that are appended to a file as they arrive, so that a long run can be resumed."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track

Record = dict[str, Any]


def run_jobs(
    journal_path: Path, jobs: Sequence[Record], run_job: Callable[[Record], Record], n_jobs: int = 1
) -> list[Record]:
    """Return each job merged with its result: from the journal, or else from `run_job(job)`."""
    journal_path.touch()
    entries = map(json.loads, journal_path.read_text().splitlines())
    results = {json.dumps(job): result for job, result in entries}
    pending = [job for job in jobs if json.dumps(job) not in results]
    parallel = Parallel(n_jobs, batch_size=1, return_as="generator_unordered")
    completed = parallel(delayed(lambda job: (job, run_job(job)))(job) for job in pending)
    for job, result in track(completed, total=len(pending), console=Console(stderr=True)):
        results[json.dumps(job)] = result
        with journal_path.open("a") as file:
            file.write(json.dumps([job, result]) + "\n")
    return [job | results[json.dumps(job)] for job in jobs]
