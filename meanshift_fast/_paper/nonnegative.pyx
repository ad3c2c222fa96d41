"""Non-negative least squares on the normal equations, by Lawson and Hanson's active set, from any feasible start."""

from libc.math cimport sqrt

# This share of each diagonal entry is added to its pivot, since neighbouring shifts have nearly the same counts.
cdef double RIDGE = 1e-11
cdef double TINY = 1e-300
# An unknown leaves its bound only if that alone gains this much, in chi-square.
cdef double LEAST_GAIN = 1e-6
# Rounding can make the active set cycle, so each unknown may enter this often on average.
cdef int MOST_ENTRIES = 2


cdef inline double entry(const Quadratic* problem, int i, int j) noexcept nogil:
    return problem.gram[max(i, j) * problem.size + min(i, j)]


cdef void factorise(Quadratic* problem, int first) noexcept nogil:
    """The factor's rows from the first on. Its diagonal holds inverses."""
    cdef int i, j, k
    cdef double rest = 0, ridge
    for i in range(first, problem.used):
        for j in range(i + 1):
            rest = entry(problem, problem.order[i], problem.order[j])
            for k in range(j):
                rest -= problem.factor[i][k] * problem.factor[j][k]
            if j < i:
                problem.factor[i][j] = rest * problem.factor[j][j]
        ridge = RIDGE * entry(problem, problem.order[i], problem.order[i]) + TINY
        problem.factor[i][i] = 1 / sqrt(max(rest, 0.0) + ridge)


cdef void solve_lower(const Quadratic* problem, double* x) noexcept nogil:
    cdef int i, k
    for i in range(problem.used):
        for k in range(i):
            x[i] -= problem.factor[i][k] * x[k]
        x[i] *= problem.factor[i][i]


cdef void solve_upper(const Quadratic* problem, double* x) noexcept nogil:
    cdef int i, k
    for i in reversed(range(problem.used)):
        x[i] *= problem.factor[i][i]
        for k in range(i):
            x[k] -= problem.factor[i][k] * x[i]


cdef int advance(Quadratic* problem, double* x) noexcept nogil:
    """Towards the optimum of the unknowns in use, until one reaches its bound. Returns its place among them, or -1."""
    cdef double[MOST_UNKNOWNS] optimum
    cdef double length = 1, now
    cdef int i, blocking = -1
    for i in range(problem.used):
        optimum[i] = problem.right[problem.order[i]]
    solve_lower(problem, optimum)
    solve_upper(problem, optimum)
    for i in range(problem.unbounded, problem.used):
        now = x[problem.order[i]]
        if optimum[i] < 0 and now < length * (now - optimum[i]):
            length = now / (now - optimum[i])
            blocking = i
    for i in range(problem.used):
        x[problem.order[i]] += length * (optimum[i] - x[problem.order[i]])
    return blocking


cdef void settle(Quadratic* problem, double* x) noexcept nogil:
    """To the optimum of the unknowns in use, less those that reach their bounds on the way."""
    cdef int i, blocking = advance(problem, x)
    while blocking >= 0:
        x[problem.order[blocking]] = 0
        problem.used -= 1
        for i in range(blocking, problem.used):
            problem.order[i] = problem.order[i + 1]
        factorise(problem, blocking)
        blocking = advance(problem, x)


cdef int most_promising(const Quadratic* problem, const double* x) noexcept nogil:
    """Of the unknowns at their bounds; or -1."""
    cdef int i, j, best = -1
    cdef double slope, gain, most = LEAST_GAIN
    for j in range(problem.unbounded, problem.size):
        if x[j] != 0:
            continue
        slope = problem.right[j]
        for i in range(problem.used):
            slope -= entry(problem, j, problem.order[i]) * x[problem.order[i]]
        gain = slope * slope / (entry(problem, j, j) + TINY)
        if slope > 0 and gain > most:
            most = gain
            best = j
    return best


cdef void minimise(Quadratic* problem, double* x) noexcept nogil:
    cdef int j, _
    problem.used = 0
    for j in range(problem.size):
        if j < problem.unbounded or x[j] > 0:
            problem.order[problem.used] = j
            problem.used += 1
    factorise(problem, 0)
    settle(problem, x)
    for _ in range(MOST_ENTRIES * problem.size):
        j = most_promising(problem, x)
        if j < 0:
            break
        problem.order[problem.used] = j
        problem.used += 1
        factorise(problem, problem.used - 1)
        settle(problem, x)
        if x[j] == 0:
            break


cdef double first_variance(const Quadratic* problem) noexcept nogil:
    """Of the first unknown, after `minimise`: that entry of the inverse, with the unknowns at their bounds held."""
    cdef double[MOST_UNKNOWNS] column
    cdef double total = 0
    cdef int i
    for i in range(problem.used):
        column[i] = i == 0
    solve_lower(problem, column)
    for i in range(problem.used):
        total += column[i] * column[i]
    return total
