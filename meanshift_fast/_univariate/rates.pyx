"""Tail chances, and rates of false discovery. A row is one null."""

from libc.math cimport erfc, log, log1p, sqrt

import numpy as np
import scipy

# Hill's series gives Student's tail within 1e-4 of itself from so many degrees of freedom on, while its y is under the
# second times them. The third stands for infinity.
cdef double LEAST_DEGREES = 12
cdef double MOST_Y = 1.5
cdef double NORMAL_DEGREES = 1e9
cdef double HALF_ROOT = sqrt(0.5)


def student_tail(const double[:, :] scores, const double[::1] widths, const double[::1] dof):
    """The chance of exceeding the size of each score over its row's width.

    With a = dof - 1/2, y = a log(1 + t² / dof) is nearly the square of a normal score (Hill, Algorithm 395, 1970).
    """
    if not scores.shape[0] == widths.shape[0] == dof.shape[0]:
        raise ValueError("the tables do not fit each other")
    cdef double[:, ::1] out = np.empty((scores.shape[0], scores.shape[1]))
    cdef double degrees, factor, b, y
    cdef bint has_rest = False
    cdef Py_ssize_t i, j
    with nogil:
        for j in range(scores.shape[0]):
            degrees = NORMAL_DEGREES if dof[j] > NORMAL_DEGREES else dof[j]
            factor = 1 / (widths[j] * widths[j] * degrees)
            b = 48 * (degrees - 0.5) * (degrees - 0.5)
            for i in range(scores.shape[1]):
                y = scores[j, i] * scores[j, i] * factor
                y = (degrees - 0.5) * (log(1 + y) if y > 1e-4 else log1p(y))
                out[j, i] = y
            for i in range(scores.shape[1]):
                y = out[j, i]
                if degrees < LEAST_DEGREES or y > MOST_Y * degrees:
                    out[j, i] = -1
                    has_rest = True
                    continue
                out[j, i] = erfc(HALF_ROOT * normal_score(y, b)) / 2
    tails = np.asarray(out.base)
    if has_rest:
        rows, columns = np.nonzero(tails < 0)
        t = np.abs(np.asarray(scores)[rows, columns]) / np.asarray(widths)[rows]
        tails[rows, columns] = scipy.special.stdtr(np.asarray(dof)[rows], -t)
    return tails


cdef inline double normal_score(double y, double b) noexcept nogil:
    cdef double third = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b)
    return sqrt(y) * (1 + (third + y + 3) / b)


cdef inline Py_ssize_t first_from(const double* rising, Py_ssize_t size, double value) noexcept nogil:
    """The index of the first entry that is no smaller, or the size."""
    cdef Py_ssize_t half, start = 0
    while size > 1:  # with no branch on the values, which could not be predicted
        half = size // 2
        start = start + half * (rising[start + half - 1] < value)
        size = size - half
    return start + (size == 1 and rising[start] < value)


cdef check(const double[:, ::1] tails, const double[:, ::1] seen, const double[::1] expected, const double[:, :] asked):
    if np.shape(tails) != np.shape(seen) or not tails.shape[0] == expected.shape[0] == asked.shape[0]:
        raise ValueError("the tables do not fit each other")


def q_values(const double[:, ::1] tails, const double[:, ::1] counts, const double[::1] expected,
             const double[:, :] asked):
    """Benjamini and Hochberg's: the least ratio of expected nulls to values seen, over all cuts that take the value.

    The fitted values' chances rise to a peak and then fall, so merging from both ends sorts them.
    """
    check(tails, counts, expected, asked)
    cdef Py_ssize_t size = tails.shape[1]
    cdef Py_ssize_t i, j, k, first, last
    cdef bint is_last
    cdef double[:, ::1] out = np.empty((asked.shape[0], asked.shape[1]))
    cdef double[::1] rising = np.zeros(size + 1)
    cdef double[::1] seen = np.zeros(size + 1)  # before each
    cdef double[::1] least = np.ones(size + 1)
    with nogil:
        for j in range(asked.shape[0]):
            first = 0
            last = size - 1
            for k in range(size):
                is_last = tails[j, last] < tails[j, first]
                i = last if is_last else first
                rising[k] = tails[j, i]
                seen[k + 1] = seen[k] + counts[j, i]
                last -= is_last
                first += not is_last
            for k in range(size - 1, -1, -1):
                least[k] = min(least[k + 1], expected[j] * rising[k] / max(seen[k + 1], 1.0))
            for i in range(asked.shape[1]):
                k = first_from(&rising[0], size, asked[j, i])
                out[j, i] = min(least[k], expected[j] * asked[j, i] / max(seen[k], 1.0))
    return out.base


def local_rates(const double[:, ::1] tails, const double[:, ::1] seen, const double[::1] expected,
                const double[:, :] asked):
    """Grenander's: expected over seen, by the slope of the least concave curve above the running counts.

    The fitted values' chances rise.
    """
    check(tails, seen, expected, asked)
    cdef Py_ssize_t i, j, k, top
    cdef double[:, ::1] out = np.empty((asked.shape[0], asked.shape[1]))
    cdef double[::1] x = np.zeros(tails.shape[1] + 1), y = np.zeros(tails.shape[1] + 1)  # the curve's corners
    with nogil:
        for j in range(asked.shape[0]):
            top = 0
            for k in range(tails.shape[1]):
                while top and ((y[top] - y[top - 1]) * (tails[j, k] - x[top])
                               <= (seen[j, k] - y[top]) * (x[top] - x[top - 1])):
                    top -= 1
                top += 1
                x[top] = tails[j, k]
                y[top] = seen[j, k]
            for i in range(asked.shape[1]):
                k, out[j, i] = first_from(&x[0] + 1, top, asked[j, i]), 1
                if k < top and y[k + 1] > y[k]:
                    out[j, i] = min(expected[j] * (x[k + 1] - x[k]) / (y[k + 1] - y[k]), 1.0)
    return out.base
