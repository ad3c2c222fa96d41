from meanshift_fast._kernels.cells cimport Cells
from meanshift_fast._kernels.copies cimport Explanation, Workspace


cdef Explanation alone(int family, double given_width, const Cells* cells, const Workspace* work) noexcept nogil
cdef Explanation with_family(const Explanation* explanation, int family, const Workspace* work) noexcept nogil
cdef bint looks_gaussian(const Explanation* single, const Cells* cells) noexcept nogil
cdef bint add_copy(Explanation* explanation, const Cells* cells, Workspace* work) noexcept nogil
cdef bint add_cloud(Explanation* explanation, const Cells* cells, Workspace* work) noexcept nogil
cdef Explanation narrowed(const Explanation* explanation, const Workspace* work) noexcept nogil
cdef Explanation halved(const Explanation* explanation, int j) noexcept nogil
cdef Explanation without(const Explanation* explanation, int j) noexcept nogil
cdef Explanation led_by(const Explanation* explanation, int j) noexcept nogil
