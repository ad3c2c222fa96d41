"""Fit a memory-mapped file of more than 2^31 values, under a cap on the process's allocations, and interrupt a fit.

Usage: python benchmarks/out_of_core.py DIRECTORY. Linux only; it needs 9 GB of free disk there for a few minutes.
"""

import os
import resource
import signal
import sys
import tempfile
import threading
import time

import numpy as np

import meanshift_fast as msf

CHUNK_ROWS, CHUNKS, COLUMNS = 250_000, 272, 32
CAP = 768 * 2**20
INTERRUPT_AFTER = 3.0

if __name__ == "__main__":
    # This limit counts the heap and private maps, but not a shared map of a file.
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    rng = np.random.default_rng(0)
    with tempfile.NamedTemporaryFile(dir=sys.argv[1]) as file:
        for chunk in range(CHUNKS):
            rows = rng.standard_normal((CHUNK_ROWS, COLUMNS), np.float32)
            rows[:, 0] += 3 * (chunk < 0.3 * CHUNKS)
            rows.tofile(file)
        file.flush()
        X = np.memmap(file.name, np.float32, "r", shape=(CHUNKS * CHUNK_ROWS, COLUMNS))
        print(f"{X.size / 2**31:.2f} × 2^31 values, {X.nbytes / 1e9:.1f} GB, {X.nbytes / CAP:.0f} times the cap")
        print(f"the oracle's expected error is {np.sqrt(COLUMNS / 0.7 / len(X)):.5f}")
        for cov in (1.0, None):
            start = time.perf_counter()
            fit = msf.robust_mean(X, cov=cov)
            print(f"cov={cov}: error {np.linalg.norm(fit.mean):.5f} in {time.perf_counter() - start:.0f} s")

        threading.Timer(INTERRUPT_AFTER, os.kill, (os.getpid(), signal.SIGINT)).start()
        start = time.perf_counter()
        try:
            msf.robust_mean(X)
        except KeyboardInterrupt:
            print(f"Ctrl-C took effect after {time.perf_counter() - start - INTERRUPT_AFTER:.3f} s")
