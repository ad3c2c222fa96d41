"""A cursor that whitens a block of rows, one cache-sized tile at a time.

A tile is stored feature by feature, so loops run across rows and vectorise for any d. To BLAS, which is
column-major, it is a (rows, features) matrix with leading dimension ``ld``. Padding rows are zero.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dgemm, dsyrk, dtrmm

from meanshift_fast._native.simd cimport CACHE_LINE, Memory, active, padded, zeros

from blas_types cimport blas_int

cdef enum:
    TILE_ROWS = 256  # deep enough for syrk to run at full speed, small enough for the L2 cache
    TILE_VALUES = 1048576  # very wide rows get shorter tiles
    SLOW_FEATURES = 300  # a tile then takes milliseconds, so it is worth looking for Ctrl-C
    FEW_VECTORS = 3  # up to here, plain loops beat a matrix product


cdef class Tiles:
    def __init__(self, block, whitening):
        cdef const double[:, :] doubles
        cdef const float[:, :] floats
        self.math = active()
        self.block = block
        self.n, self.d = block.shape
        self.item_size = block.itemsize
        self.row_stride, self.column_stride = block.strides
        if self.row_stride % self.item_size or self.column_stride % self.item_size or not block.flags.aligned:
            raise ValueError(f"strides {block.strides} do not fit aligned values of {block.itemsize} bytes")
        self.row_stride = self.row_stride // self.item_size
        self.column_stride = self.column_stride // self.item_size
        if self.item_size == sizeof(float):
            floats = block
            self.load = self.math.load_float32
            self.source = <const char*> &floats[0, 0] if self.n and self.d else NULL
        else:
            doubles = block
            self.load = self.math.load_float64
            self.source = <const char*> &doubles[0, 0] if self.n and self.d else NULL

        self.center = whitening.center
        self.inverse_scale = whitening.inverse_scale
        self.rank = whitening.rank
        self.has_matrix = whitening.matrix is not None
        self.height = len(whitening.matrix) if self.has_matrix else self.d
        if self.has_matrix:
            self.matrix = whitening.matrix
            self.is_upper = whitening.is_upper
        if (
            not self.d == self.center.shape[0] == self.inverse_scale.shape[0]
            or (self.has_matrix and (self.matrix.shape[1] != self.d or (self.is_upper and self.height != self.d)))
            or not 0 < self.rank <= self.height
        ):
            raise ValueError(f"the whitening does not fit rows of {self.d} values")

        self.capacity = padded(max(1, min(TILE_ROWS, TILE_VALUES // self.d, self.n)))
        self.ld = self.capacity + CACHE_LINE  # so that features do not all map to the same cache sets
        self.buffers = []
        self.origin, self.raw = self.buffer(self.height // self.ld + 1), self.buffer(self.d)
        self.values = self.buffer(self.height) if self.has_matrix and not self.is_upper else self.raw
        self.start = self.size = 0

    cdef double* buffer(self, Py_ssize_t height) except NULL:
        """A tile of zeros that lasts as long as the cursor."""
        cdef Memory memory = zeros(height * self.ld)
        self.buffers.append(memory)
        return memory.doubles

    cdef int advance(self) except -1 nogil:
        """Load the next tile; false when the block is used up."""
        cdef Py_ssize_t j
        self.start += self.size
        self.size = min(self.capacity, self.n - self.start)
        if self.size == 0:
            return False
        if self.d > SLOW_FEATURES:
            with gil:
                PyErr_CheckSignals()
        self.width = padded(self.size)
        self.load(self.source + self.start * self.row_stride * self.item_size, self.row_stride, self.column_stride,
                  self.size, self.d, &self.center[0], &self.inverse_scale[0], self.raw, self.ld)
        if self.size < self.width:
            for j in range(self.d):
                memset(self.raw + j * self.ld + self.size, 0, (self.width - self.size) * sizeof(double))
        if self.has_matrix and self.d <= self.math.few_features:
            self.math.transform(&self.matrix[0, 0], self.height, self.d, self.is_upper, self.raw, self.ld,
                                self.width, self.values)
        elif self.has_matrix and self.is_upper:
            self.multiply_in_place()
        elif self.has_matrix:
            self.transform(&self.matrix[0, 0], self.height, self.d, self.raw, self.values)
        return True

    cdef void multiply_in_place(self) noexcept nogil:
        """To BLAS, the upper triangular matrix is its lower triangular transpose."""
        cdef blas_int rows = self.width, columns = self.d, ld = self.ld
        cdef double one = 1
        dtrmm("R", "L", "N", "N", &rows, &columns, &one, <double*> &self.matrix[0, 0], &columns, self.values, &ld)

    cdef void norms(self, double* out) noexcept nogil:
        """Squared lengths, with the coordinates past ``rank`` that measure distance from a singular span."""
        self.math.squared_distance(self.values, self.ld, self.height, self.origin, self.width, out)

    cdef void fetch(self, const double* per_row, double* out) noexcept nogil:
        """This tile's part of an array with one value for each row of the block."""
        memcpy(out, per_row + self.start, self.size * sizeof(double))
        memset(out + self.size, 0, (self.width - self.size) * sizeof(double))

    cdef void transform(self, const double* matrix, Py_ssize_t q, Py_ssize_t k, const double* tile,
                        double* out) noexcept nogil:
        """out = matrix @ tile, for a C-ordered q by k matrix."""
        cdef blas_int rows = self.width, columns = q, depth = k, ld = self.ld
        cdef double one = 1, zero = 0
        cdef Py_ssize_t j
        if q <= FEW_VECTORS:
            for j in range(q):
                self.math.combine(tile, self.ld, k, matrix + j * k, 0, self.width, out + j * self.ld)
        elif k <= self.math.few_features:
            self.math.transform(matrix, q, k, False, tile, self.ld, self.width, out)
        else:
            dgemm("N", "N", &rows, &columns, &depth, &one, <double*> tile, &ld, <double*> matrix, &depth, &zero,
                  out, &ld)

    cdef void add_products(self, const double* weights, Py_ssize_t q, double* out) noexcept nogil:
        """out[j] += sum_i weights[j, i] * row_i, for a C-ordered q by rank matrix."""
        cdef blas_int rank = self.rank, columns = q, depth = self.width, ld = self.ld
        cdef double one = 1
        cdef Py_ssize_t j, a
        if q <= FEW_VECTORS:
            for j in range(q):
                for a in range(rank):
                    out[j * self.rank + a] += self.math.dot(weights + j * self.ld, self.values + a * self.ld, depth)
        elif rank <= self.math.few_features:
            self.math.add_products(weights, ld, q, self.values, ld, rank, False, depth, out)
        else:
            dgemm("T", "N", &rank, &columns, &depth, &one, self.values, &ld, <double*> weights, &ld, &one, out, &rank)

    cdef void add_moment(self, double* weights, double* out) noexcept nogil:
        """Add sum_i weights[i] * row_i row_i' to the lower triangle of out. Overwrites the tile and the weights."""
        cdef blas_int rank = self.rank, depth = self.width, ld = self.ld
        cdef double one = 1
        cdef Py_ssize_t a
        self.math.root(weights, depth, weights)
        for a in range(rank):
            self.math.multiply(self.values + a * self.ld, weights, depth, self.values + a * self.ld)
        if rank <= self.math.few_features:
            self.math.add_products(self.values, ld, rank, self.values, ld, rank, True, depth, out)
        else:
            dsyrk("U", "T", &rank, &depth, &one, self.values, &ld, &one, out, &rank)
