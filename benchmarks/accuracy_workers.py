"""Fits run in processes of their own, so that one which crashes or is killed costs only its own result."""

import warnings
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait
from functools import partial
from importlib import import_module

import numpy as np
import peers
from accuracy_log import failure
from joblib.externals.loky import ProcessPoolExecutor
from timing import timed

import fewlabel

ONE_THREAD = dict.fromkeys(
    ("LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)


def our_scores(task, effort="default", labeled_only=False):
    rows = slice(task.labels if labeled_only else None)
    kind = fewlabel.SpectralClassifier if task.classify else fewlabel.SpectralRegressor
    model = kind(effort=effort).fit(task.X[rows], task.y[rows])
    if task.classify:
        return task.class_scores(model.predict_proba(task.X_test), model.classes_)
    return {"error": task.error(model.predict(task.X_test))}


MODELS = {
    "fewlabel": our_scores,
    "fewlabel-fast": partial(our_scores, effort="fast"),
    "fewlabel-best": partial(our_scores, effort="best"),
    "fewlabel-labeled-only": partial(our_scores, labeled_only=True),
    **{name: partial(peers.scores, name) for name in peers.TITLES},
}


def measure(model, task, with_time):
    with warnings.catch_warnings():
        # The peers' grid searches meet folds with one class, and say so at length.
        warnings.simplefilter("ignore")
        scores, seconds = timed(lambda: model(task))
    if not scores:
        return {"status": "skipped", "note": "the model does not apply"}
    if not np.isfinite(list(scores.values())).all():
        raise ValueError(f"the scores are not finite: {scores}")
    return scores | {"status": "ok", "seconds": seconds if with_time else None}


def import_ahead(packages):
    """Imports are not part of the first task's time."""
    fewlabel.SpectralClassifier(), fewlabel.SpectralRegressor()
    for name in packages:
        import_module(name)


def new_worker(packages, with_time):
    env = None if with_time else ONE_THREAD
    # The timeout ends a worker whose parent was killed.
    return ProcessPoolExecutor(1, timeout=60, initializer=import_ahead, initargs=(packages,), env=env)


def run(work, packages, jobs):
    """For each `(row, task)` of `work`, the row with its outcome. Only with `jobs=None` is it timed."""
    start = partial(new_worker, packages, jobs is None)
    idle, busy = [start() for _ in range(jobs or 1)], {}

    def finished():
        for future in wait(busy, return_when=FIRST_COMPLETED).done:
            worker, row = busy.pop(future)
            error = future.exception()
            idle.append(start() if isinstance(error, BrokenExecutor) else worker)
            yield row | (failure(error) if error else future.result())

    try:
        for row, task in work:
            worker = idle.pop()
            busy[worker.submit(measure, MODELS[row["model"]], task, jobs is None)] = worker, row
            if not idle:
                yield from finished()
        while busy:
            yield from finished()
    finally:
        for worker in [*idle, *(worker for worker, _ in busy.values())]:
            worker.shutdown(kill_workers=True)
