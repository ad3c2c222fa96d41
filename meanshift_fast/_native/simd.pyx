"""The choice among the builds of the vector maths."""

import os

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free

cdef const VectorMath* chosen = NULL


cdef const VectorMath* active() noexcept nogil:
    return chosen


@cython.final
cdef class Memory:
    """Scratch space that starts on a cache line, so that no vector load straddles two. It costs far less to make than
    an array and a view of it."""

    def __dealloc__(self):
        PyMem_Free(self.storage)


cdef Memory zeros(Py_ssize_t doubles):
    cdef Memory memory = Memory.__new__(Memory)
    memory.storage = PyMem_Calloc(doubles + CACHE_LINE, sizeof(double))
    if memory.storage == NULL:
        raise MemoryError(f"no room for {doubles} values")
    memory.doubles = <double*> on_cache_line(memory.storage)
    return memory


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
