"""Threads of our own over one BLAS thread, which makes results the same for any number of workers."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import OpenBLASController, ThreadpoolController

T = TypeVar("T")

# Tasks queued for each worker: enough to keep it busy, few enough to bound memory and the wait after Ctrl-C.
TASKS_IN_FLIGHT = 3

_worker = threading.local()


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_order(task: Callable[[Any], T], items: Sequence[Any], workers: int) -> Iterator[T]:
    """The task's results in order. The pool lives for one call, because a lasting one would not survive ``fork``."""
    if workers == 1 or len(items) == 1:
        yield from map(task, items)
        return
    is_over = threading.Event()
    pool = ThreadPoolExecutor(workers, initializer=_begin_work, initargs=(is_over,))
    pending: deque[Future[T]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(task, item))
            if len(pending) > TASKS_IN_FLIGHT * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        is_over.set()
        pool.shutdown(cancel_futures=True)


def _begin_work(is_over: threading.Event) -> None:
    _worker.is_over = is_over
    _limit_this_thread()


def stop_if_abandoned() -> None:
    """Only the main thread sees Ctrl-C, so a long task in a worker must ask."""
    if hasattr(_worker, "is_over") and _worker.is_over.is_set():
        raise CancelledError


@cache
def _libraries() -> tuple[list[Any], list[Any]]:
    """The BLAS libraries whose limit holds for the whole process, and those whose limit holds only in one thread."""
    blas = ThreadpoolController().select(user_api="blas")
    own = [
        each
        for each in blas.lib_controllers
        if each.internal_api == "mkl" or each.info().get("threading_layer") == "openmp"
    ]
    return [each for each in blas.lib_controllers if each not in own], own


def _limit(libraries: list[Any], limits: Sequence[int] | None = None) -> list[int]:
    """By default to one. Returns the limits that there were."""
    before = [library.num_threads for library in libraries]
    for library, limit in zip(libraries, limits or [1] * len(libraries), strict=True):
        library.set_num_threads(limit)
    return before


def _limit_this_thread(limits: Sequence[int] | None = None) -> list[int]:
    return _limit(_libraries()[1], limits)


@contextmanager
def _in_control() -> Iterator[None]:
    """From version 3.8, threadpoolctl lets only one thread set OpenBLAS's limit. Here any thread may have to."""
    release = getattr(OpenBLASController, "clear_controlling_thread", lambda force: None)
    release(force=True)
    yield
    release(force=True)


class _SingleBlasThread:
    """A context that holds BLAS to one thread. Where the setting is process-wide, overlapping users are counted."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users: list[int] = []
        self._limits: list[int] | None = None
        self._own = threading.local()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                with _in_control():
                    self._limits = _limit(_libraries()[0])
            if threading.get_ident() not in self._users:
                self._own.limits = _limit_this_thread()
            self._users.append(threading.get_ident())

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users.remove(threading.get_ident())
            if threading.get_ident() not in self._users:
                _limit_this_thread(self._own.limits)
            self._restore_if_unused()

    def _restore_if_unused(self) -> None:
        if not self._users and self._limits is not None:
            with _in_control():
                _limit(_libraries()[0], self._limits)
            self._limits = None

    def forget_other_threads(self) -> None:
        """Only the forking thread lives on in a child process."""
        self._lock = threading.Lock()
        self._users = [user for user in self._users if user == threading.get_ident()]
        self._restore_if_unused()


single_blas_thread = _SingleBlasThread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=single_blas_thread.forget_other_threads)
