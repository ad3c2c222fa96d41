from meanshift_fast._kernels.mixture_parts cimport Parts
from meanshift_fast._kernels.mixture_problem cimport Optimiser


cpdef tuple proposals(Optimiser optimiser, Parts parts, rng, Py_ssize_t room)
