"""The choice among the builds of the vector maths."""

import os

import numpy as np

cdef const VectorMath* chosen = NULL


cdef const VectorMath* active() noexcept nogil:
    return chosen


cdef object aligned(Py_ssize_t height, Py_ssize_t ld):
    """An empty tile that starts on a cache line, so that no vector load straddles two."""
    cdef Py_ssize_t size = max(height, 1) * ld
    storage = np.empty(size + CACHE_LINE)
    cdef double[::1] view = storage
    cdef Py_ssize_t skip = -(<size_t> &view[0] // sizeof(double)) % <size_t> CACHE_LINE
    return storage[skip:skip + size].reshape(-1, ld)


def supported():
    """The names of the builds that this CPU can run, slowest first."""
    names = []
    while msf_supported_build(len(names)) != NULL:
        names.append(msf_supported_build(len(names)).name.decode())
    return names


def select(name):
    """Use the named build from now on."""
    global chosen
    if name not in supported():
        raise ValueError(f"MEANSHIFT_FAST_SIMD must be one of {supported()} on this CPU, not {name!r}")
    chosen = msf_supported_build(supported().index(name))


def instruction_set():
    """The build of the vector maths in use: "baseline", "avx2" or "avx512".

    The fastest that the CPU supports is chosen on import, unless the environment variable
    ``MEANSHIFT_FAST_SIMD`` names another.
    """
    return chosen.name.decode()


select(os.environ.get("MEANSHIFT_FAST_SIMD") or supported().pop())
