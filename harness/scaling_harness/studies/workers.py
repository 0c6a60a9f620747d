"""Running tasks here, on all cores, or on a Dask cluster."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from typing import Any

from scaling_harness.errors import FitFailed, HarnessError
from scaling_harness.studies.cells import Row, Task, run_task, unscored

Results = Iterator[dict[str, list[Row]]]
QUEUED = 3  # bundles handed to a cluster for each of its workers
BUNDLE = 12  # tasks


def execute(tasks: list[Task], jobs: int | None, scheduler: str | None) -> Results:
    """Each task's cells, in the order in which they finish."""
    if scheduler:
        yield from _on_cluster(tasks, scheduler)
    elif tasks and jobs == 1:
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):
            yield from map(run_task, tasks)
    elif tasks:
        yield from _on_cores(tasks, jobs or -1)


def _in_processes(tasks: list[Task], jobs: int) -> Results:
    from joblib import Parallel, delayed, parallel_config

    with parallel_config("loky", inner_max_num_threads=1):
        pool = Parallel(jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
        yield from pool(delayed(run_task)(task) for task in tasks)


def _on_cores(tasks: list[Task], jobs: int) -> Results:
    from joblib import effective_n_jobs

    while tasks:
        done: set[str] = set()
        try:
            for cells in _in_processes(tasks, jobs):
                done.update(cells)
                yield cells
            return
        except BrokenProcessPool:
            tasks = [task for task in tasks if not done.issuperset(task.cells)]
        # One of the cells in flight killed its process. Run alone, only that one fails.
        in_flight = effective_n_jobs(jobs)
        suspects, tasks = tasks[:in_flight], tasks[in_flight:]
        for cell in (cell for task in suspects for cell in _singly(task)):
            try:
                yield from _in_processes([cell], jobs)
            except BrokenProcessPool:
                yield _lost(cell)


def _singly(task: Task) -> list[Task]:
    return [replace(task, cells={key: specs}) for key, specs in task.cells.items()]


def _lost(task: Task) -> dict[str, list[Row]]:
    rows = unscored(FitFailed("the worker process died while fitting this cell"), task.fold.test)
    return dict.fromkeys(task.cells, rows)


def _on_cluster(tasks: list[Task], address: str) -> Results:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise HarnessError(
            "--scheduler needs Dask. Install scaling-harness with its extra `cluster`."
        ) from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HarnessError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        # A submission costs the scheduler more than a quick cell costs a worker, so tasks travel
        # in bundles: as large as still leaves each worker many of them.
        size = min(BUNDLE, 1 + len(tasks) // (20 * _workers(client)))
        waiting = deque(tasks[start : start + size] for start in range(0, len(tasks), size))
        running: dict[object, list[Task]] = {}
        finishing = as_completed(loop=client.loop)

        def top_up() -> None:
            for _ in range(min(len(waiting), QUEUED * _workers(client) - len(running))):
                bundle = waiting.popleft()
                future = client.submit(_run_bundle, bundle, pure=False)
                running[future] = bundle
                finishing.add(future)

        top_up()
        for batch in finishing.batches():
            for future in batch:
                bundle = running.pop(future)
                try:
                    yield from future.result()
                except KilledWorker:
                    cells = [cell for task in bundle for cell in _singly(task)]
                    if len(cells) == 1:
                        yield _lost(cells[0])
                    else:
                        waiting.extend([cell] for cell in cells)
            top_up()


def _run_bundle(tasks: list[Task]) -> list[dict[str, list[Row]]]:
    return [run_task(task) for task in tasks]


def _workers(client: Any) -> int:
    """At least one, since workers may still be starting."""
    threads = list(client.nthreads().values())
    if max(threads, default=1) > 1:
        raise HarnessError(
            "Start each Dask worker with --nthreads 1: threads would share pycma's random state, "
            "and scores would not repeat."
        )
    return max(1, len(threads))
