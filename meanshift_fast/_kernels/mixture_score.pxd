from meanshift_fast._kernels.mixture_parts cimport Parts
from meanshift_fast._kernels.mixture_problem cimport Optimiser


cpdef double score(Optimiser optimiser, Parts parts) except? -1
