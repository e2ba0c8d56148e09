"""CPU time of a call."""

import time
from collections.abc import Callable

MIN_TOTAL_SECONDS = 0.2


def time_call[T](call: Callable[[], T]) -> tuple[T, float]:
    """Return the result of `call`, and its CPU time in seconds."""
    start = time.process_time()
    result = call()
    return result, time.process_time() - start


def measure_best_time(call: Callable[[], object], min_repeats: int = 1) -> float:
    """Return the lowest CPU seconds of `call`, repeated for at least MIN_TOTAL_SECONDS."""
    durations: list[float] = []
    while len(durations) < min_repeats or sum(durations) < MIN_TOTAL_SECONDS:
        durations.append(time_call(call)[1])
    return min(durations)
