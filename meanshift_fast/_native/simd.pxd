cimport cython
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t

from meanshift_fast._native.bundle cimport Bins, Bundle, Centres, Curves, Excess, Moments, Placing, Posterior, Singles


cdef extern from "vector_math.h" nogil:
    enum:
        LANES "MSF_LANES"
        SINGLE_LANES "MSF_SINGLE_LANES"
        MOST_SORTED "MSF_MOST_SORTED"

    ctypedef void (*Load "msf_load")(const void*, ptrdiff_t, ptrdiff_t, ptrdiff_t, ptrdiff_t, const double*,
                                     const double*, double*, ptrdiff_t) noexcept nogil

    ctypedef struct VectorMath "msf_vector_math":
        const char* name
        ptrdiff_t few_features
        Load load_float64
        Load load_float32
        void squared_distance(const double*, ptrdiff_t, ptrdiff_t, const double*, ptrdiff_t, double*) noexcept nogil
        void combine(const double*, ptrdiff_t, ptrdiff_t, const double*, double, ptrdiff_t, double*) noexcept nogil
        void transform(const double*, ptrdiff_t, ptrdiff_t, int, const double*, ptrdiff_t, ptrdiff_t,
                       double*) noexcept nogil
        double dot(const double*, const double*, ptrdiff_t) noexcept nogil
        void add_products(const double*, ptrdiff_t, ptrdiff_t, const double*, ptrdiff_t, ptrdiff_t, int, ptrdiff_t,
                          double*) noexcept nogil
        void multiply(const double*, const double*, ptrdiff_t, double*) noexcept nogil
        void root(const double*, ptrdiff_t, double*) noexcept nogil
        void decay(const double*, double, double, double, double, ptrdiff_t, double*) noexcept nogil
        double biweight(const double*, double, const double*, ptrdiff_t, double*) noexcept nogil
        void factorise(const double*, ptrdiff_t, const int32_t*, ptrdiff_t, double*) noexcept nogil
        void solve_lower(const double*, ptrdiff_t, double*) noexcept nogil
        void solve_upper(const double*, ptrdiff_t, double*) noexcept nogil
        void invert_factor(double*, ptrdiff_t) noexcept nogil
        void sort(double*, ptrdiff_t) noexcept nogil
        ptrdiff_t shortest_run(const double*, ptrdiff_t, ptrdiff_t, int, double*) noexcept nogil
        void count_beyond(const double*, ptrdiff_t, const double*, double*) noexcept nogil
        void look_up(const double*, ptrdiff_t, double, const double*, double, double, ptrdiff_t, double*) noexcept nogil
        int bundled
        void bin_values(const double*, const double*, ptrdiff_t, const Placing*, double*, int*, int*) noexcept nogil
        void find_cuts(Bundle*) noexcept nogil
        void find_moments(const Bundle*, Moments*) noexcept nogil
        void find_centres(const Bundle*, Centres*) noexcept nogil
        void shape_losses(const float*, ptrdiff_t, double, double, float*) noexcept nogil
        void gather_bins(const Bundle*, Bins*) noexcept nogil
        void find_excess(const Bundle*, Bins*, const Curves*, Excess*) noexcept nogil
        void fit_curves(const Bundle*, Bins*, Curves*) noexcept nogil
        void find_posterior(const Bundle*, Bins*, const Curves*, Posterior*) noexcept nogil
        void find_chances(Bins*, float*) noexcept nogil
        void add_to_targets(Bins*, const float*) noexcept nogil
        void move_to_targets(Bundle*, Bins*, const float*, const Singles*) noexcept nogil
        void narrow(const double*, ptrdiff_t, float*) noexcept nogil
        void transform_singles(const float*, ptrdiff_t, ptrdiff_t, int, const float*, ptrdiff_t, ptrdiff_t,
                               float*) noexcept nogil
        void add_products_singles(const float*, ptrdiff_t, ptrdiff_t, const float*, ptrdiff_t, ptrdiff_t, int,
                                  ptrdiff_t, double*) noexcept nogil
        void assign_three(float*, const float*, ptrdiff_t, const double*, const double*, int, double*) noexcept nogil
        void place(const double*, double, double, double, ptrdiff_t, int32_t*, double*) noexcept nogil
        void add_scaled(const double*, double, ptrdiff_t, double*) noexcept nogil
        void softmax(double*, ptrdiff_t, ptrdiff_t, ptrdiff_t, double*, double*) noexcept nogil

    const VectorMath* msf_supported_build(int index)


cdef enum:
    CACHE_LINE = 8  # doubles

cdef const VectorMath* active() noexcept nogil


@cython.final
cdef class Memory:
    cdef void* storage
    cdef double* doubles


cdef Memory zeros(Py_ssize_t doubles)


cdef inline void* on_cache_line(void* address) noexcept nogil:
    """The first such address from this one on."""
    return <char*> address + (-<size_t> address) % (CACHE_LINE * sizeof(double))


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + LANES - 1) // LANES * LANES
