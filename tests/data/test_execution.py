"""Threads, processes, memory maps, interrupts and progress."""

import _thread
import multiprocessing
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import meanshift_fast as msf
from meanshift_fast._data import progress
from meanshift_fast._data.rows import ArrayRows
from meanshift_fast._data.threads import map_in_order, single_blas_thread, stop_if_abandoned
from meanshift_fast.datasets import make_contaminated


@pytest.fixture(scope="module")
def X():
    return make_contaminated(300_000, 12, adversary="clusters", shift=5.0).X


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@pytest.mark.parametrize("options", [{}, {"cov": 1.0}, {"cov": 1.0, "method": "spectral"}], ids=str)
def test_any_number_of_workers_gives_the_same_bits(X, options):
    one, *others = (msf.robust_mean(X, workers=workers, **options) for workers in (1, 2, 5))
    for other in others:
        for name in ("mean", "cov", "stderr", "contamination"):
            assert_array_equal(getattr(other, name), getattr(one, name))


def test_many_columns_give_the_same_bits_too():
    X = make_contaminated(9000, 200, shift=8.0).X
    assert_array_equal(msf.robust_mean(X, workers=1).mean, msf.robust_mean(X, workers=3).mean)


def test_the_moment_gives_the_same_bits_too(X):
    assert_array_equal(msf.reweighted_moment(X, beta=3, workers=1), msf.reweighted_moment(X, beta=3, workers=3))


@pytest.fixture
def two_blas_threads():
    """With one, a limit that was never lifted would go unseen."""
    with threadpool_limits(2, "blas"):
        assert set(blas_threads()) == {2}
        yield


def test_workers_have_one_blas_thread_and_the_caller_gets_its_own_back(two_blas_threads):
    with single_blas_thread:
        inside = [blas_threads(), *map_in_order(lambda _: blas_threads(), range(8), 2)]
    assert set(np.ravel(inside)) == {1} and set(blas_threads()) == {2}


def test_overlapping_fits_leave_each_thread_its_own_limit(two_blas_threads):
    entered, done = threading.Event(), threading.Event()

    def hold():
        with single_blas_thread:
            entered.set()
            done.wait()

    holder = threading.Thread(target=hold)
    with single_blas_thread:
        holder.start()
        entered.wait()
    done.set()
    holder.join()
    assert set(blas_threads()) == {2}


def test_fits_from_several_threads_are_right_and_restore_blas(X, two_blas_threads):
    pieces = [X[: 20_000 * (i + 1)] for i in range(6)]
    before = blas_threads()
    with pytest.raises(ValueError, match="missing"):
        msf.robust_mean([np.nan])
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(msf.robust_mean, pieces))
        assert blas_threads() == before
    for piece, fit in zip(pieces, together, strict=True):
        assert_array_equal(fit.mean, msf.robust_mean(piece).mean)


def fit_in_child(X):
    return msf.robust_mean(X, cov=1.0, workers=2).mean, blas_threads()


@pytest.mark.skipif(sys.platform != "linux", reason="forking a threaded process is supported on Linux only")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_during_a_fit(X, two_blas_threads):
    expected, before = fit_in_child(X)
    entered, done = threading.Event(), threading.Event()

    def hold():
        with single_blas_thread:
            entered.set()
            done.wait()

    holder = threading.Thread(target=hold)
    holder.start()
    entered.wait()
    try:
        with multiprocessing.get_context("fork").Pool(1) as pool:
            mean, threads = pool.apply_async(fit_in_child, (X,)).get(60)
    finally:
        done.set()
        holder.join()
    assert_array_equal(mean, expected)
    assert threads == before


def test_an_interrupt_drops_the_remaining_blocks(request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    started = []

    def task(index):
        started.append(index)
        if index == 5:
            _thread.interrupt_main()

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        list(map_in_order(task, range(10_000), 2))
    assert len(started) < 50 and threading.active_count() == threads


def test_a_long_task_in_a_worker_learns_that_its_call_is_over():
    has_started = threading.Event()

    def task(index):
        if index == 0:
            has_started.wait()
            raise KeyboardInterrupt
        has_started.set()
        while True:
            stop_if_abandoned()

    with pytest.raises(KeyboardInterrupt):
        list(map_in_order(task, range(2), 2))
    stop_if_abandoned()


def test_a_memory_map_is_read_in_place(X, tmp_path):
    np.save(tmp_path / "rows.npy", X.astype(np.float32))
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    assert_array_equal(msf.robust_mean(mapped, cov=1.0).mean, msf.robust_mean(np.array(mapped, float), cov=1.0).mean)
    assert all(ArrayRows(mapped).sum(lambda block: [np.shares_memory(block, mapped) and len(block) < len(X)]))


@pytest.mark.parametrize(
    ("option", "terminal", "delay", "shown"),
    [
        (True, False, 99, True),
        (False, True, 0, False),
        (None, False, 0, False),
        (None, True, 99, False),
        (None, True, 0, True),
    ],
)
def test_progress(option, terminal, delay, shown, capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", delay)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    msf.robust_mean(make_contaminated().X, progress=option)
    assert ("robust_mean, pass" in capsys.readouterr().err) == shown


def test_importing_loads_nothing_heavy_and_a_missing_extra_is_named():
    code = """
import sys, meanshift_fast
heavy = {"scipy.stats", "scipy.optimize", "scipy.special"}
heavy |= {"sklearn", "pandas", "matplotlib", "dask", "tqdm", "narwhals"}
print(sorted(heavy & set(sys.modules)))
sys.modules["sklearn"] = sys.modules["matplotlib"] = None
for use in ("import meanshift_fast.sklearn", "meanshift_fast.robust_mean([1, 2, 4]).plot([1, 2, 4])"):
    try:
        exec(use)
    except ImportError as error:
        print(error)
"""
    loaded, first, second = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert loaded == "[]" and "meanshift_fast[sklearn]" in first and "meanshift_fast[plot]" in second
