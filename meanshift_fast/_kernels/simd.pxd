from libc.stddef cimport ptrdiff_t


cdef extern from "vector_math.h" nogil:
    enum:
        LANES "MSF_LANES"

    ctypedef void (*Load "msf_load")(const void*, ptrdiff_t, ptrdiff_t, ptrdiff_t, ptrdiff_t, const double*,
                                     const double*, double*, ptrdiff_t) noexcept nogil

    ctypedef struct VectorMath "msf_vector_math":
        const char* name
        Load load_float64
        Load load_float32
        void squared_distance(const double*, ptrdiff_t, ptrdiff_t, const double*, ptrdiff_t, double*) noexcept nogil
        void combine(const double*, ptrdiff_t, ptrdiff_t, const double*, double, ptrdiff_t, double*) noexcept nogil
        double dot(const double*, const double*, ptrdiff_t) noexcept nogil
        void add_gram(const double*, const double*, ptrdiff_t, ptrdiff_t, ptrdiff_t, double*) noexcept nogil
        void multiply(const double*, const double*, ptrdiff_t, double*) noexcept nogil
        void root(const double*, ptrdiff_t, double*) noexcept nogil
        void decay(const double*, double, double, double, double, ptrdiff_t, double*) noexcept nogil
        void softmax(double*, ptrdiff_t, ptrdiff_t, const double*, ptrdiff_t, double*) noexcept nogil

    const VectorMath* msf_supported_build(int index)


cdef enum:
    CACHE_LINE = 8  # doubles

cdef const VectorMath* active() noexcept nogil
cdef object aligned(Py_ssize_t height, Py_ssize_t ld)


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + LANES - 1) // LANES * LANES
