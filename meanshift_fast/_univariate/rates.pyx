"""Rates of false discovery. A row is one null: its fitted values' tail chances, rising, and their running counts."""

import numpy as np


cdef inline Py_ssize_t first_from(const double* rising, Py_ssize_t size, double value) noexcept nogil:
    """The index of the first entry that is no smaller, or the size."""
    cdef Py_ssize_t half, start = 0
    while size > 1:  # with no branch on the values, which could not be predicted
        half = size // 2
        start, size = start + half * (rising[start + half - 1] < value), size - half
    return start + (size == 1 and rising[start] < value)


cdef check(const double[:, ::1] tails, const double[:, ::1] seen, const double[::1] expected, const double[:, :] asked):
    if np.shape(tails) != np.shape(seen) or not tails.shape[0] == expected.shape[0] == asked.shape[0]:
        raise ValueError("the tables do not fit each other")


def q_values(const double[:, ::1] tails, const double[:, ::1] seen, const double[::1] expected,
             const double[:, :] asked):
    """Benjamini and Hochberg's: the least ratio of expected nulls to values seen, over all cuts that take the value."""
    check(tails, seen, expected, asked)
    cdef Py_ssize_t i, j, k, size = tails.shape[1]
    cdef double[:, ::1] out = np.empty((asked.shape[0], asked.shape[1]))
    cdef double[::1] least = np.ones(size + 1)
    with nogil:
        for j in range(asked.shape[0]):
            for k in range(size - 1, -1, -1):
                least[k] = min(least[k + 1], expected[j] * tails[j, k] / max(seen[j, k], 1.0))
            for i in range(asked.shape[1]):
                k = first_from(&tails[j, 0], size, asked[j, i]) if size else 0
                out[j, i] = min(least[k], expected[j] * asked[j, i] / (max(seen[j, k - 1], 1.0) if k else 1))
    return out.base


def local_rates(const double[:, ::1] tails, const double[:, ::1] seen, const double[::1] expected,
                const double[:, :] asked):
    """Grenander's: expected over seen, by the slope of the least concave curve above the running counts."""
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
                x[top], y[top] = tails[j, k], seen[j, k]
            for i in range(asked.shape[1]):
                k, out[j, i] = first_from(&x[0] + 1, top, asked[j, i]), 1
                if k < top and y[k + 1] > y[k]:
                    out[j, i] = min(expected[j] * (x[k + 1] - x[k]) / (y[k + 1] - y[k]), 1.0)
    return out.base
