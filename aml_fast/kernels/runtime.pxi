# Errors, signals and threads, for code that runs without the GIL.

cdef extern from "system.h" nogil:
    ctypedef struct Thread:
        void (*function)(void*) noexcept nogil
        void* argument
    bint start_thread(Thread*)
    void join_thread(Thread*)
    bint is_signal_check_due()
    intp_t fetch_and_increment(intp_t*)

ctypedef void (*Task)(void* context, intp_t task_index) noexcept nogil

cdef extern from "Python.h":
    # Declared without `except`, so that `run_tasks` can join its threads before it raises.
    int PyErr_CheckSignals()

cdef enum:
    MAX_THREADS = 64
    MIN_COST_PER_THREAD = 1 << 18  # operations on blocks that outweigh starting a thread


cdef int raise_internal_error(const char* message) except -1 nogil:
    """Raise AssertionError for a violated invariant of the kernels."""
    with gil:
        raise AssertionError(f"internal error in aml_fast: {message.decode()}")


cdef int check_signals() except -1 nogil:
    """Run the handlers of pending signals, which may raise KeyboardInterrupt."""
    with gil:
        return PyErr_CheckSignals()


cdef struct TaskQueue:
    Task task
    void* context
    intp_t task_count, next_index


cdef inline bint run_next_task(TaskQueue* queue) noexcept nogil:
    """Run one task of `queue`, or return False if none is left."""
    cdef intp_t task_index = fetch_and_increment(&queue.next_index)
    if task_index < queue.task_count:
        queue.task(queue.context, task_index)
    return task_index < queue.task_count


cdef void run_worker(void* queue) noexcept nogil:
    """Run tasks of the TaskQueue `queue` until none is left."""
    while run_next_task(<TaskQueue*>queue):
        pass


cdef int run_tasks(
    Task task, void* context, intp_t task_count, intp_t task_cost, intp_t thread_count
) except -1 nogil:
    """Call `task(context, index)` for each index below `task_count`, in any order.

    A task takes about `task_cost` operations on blocks, and must not allocate. Up to `thread_count`
    threads run, and none outlives the call, so a process may fork at any other time.
    """
    cdef TaskQueue queue = TaskQueue(
        task=task, context=context, task_count=task_count, next_index=0
    )
    cdef Thread[MAX_THREADS] workers
    cdef intp_t i, worker_count = 0, total_cost = task_count * task_cost
    cdef int status = 0
    thread_count = min(thread_count, task_count, total_cost // MIN_COST_PER_THREAD, MAX_THREADS)
    while worker_count + 1 < thread_count:
        workers[worker_count].function, workers[worker_count].argument = run_worker, &queue
        if not start_thread(&workers[worker_count]):
            break
        worker_count += 1
    while not status and run_next_task(&queue):
        if task_count > 1 and is_signal_check_due():
            with gil:
                status = PyErr_CheckSignals()
    # After an exception, this cancels the remaining tasks.
    while fetch_and_increment(&queue.next_index) < task_count:
        pass
    for i in range(worker_count):
        join_thread(&workers[i])
    return status


cdef inline int poll_signals() except -1 nogil:
    """Run the signal handlers if a check is due, which costs one read of a coarse clock."""
    return check_signals() if is_signal_check_due() else 0


cdef inline int poll_periodically(intp_t iteration) except -1 nogil:
    """Call `poll_signals` on every 64th `iteration`, for a loop with a short body."""
    return poll_signals() if iteration & 63 == 63 else 0
