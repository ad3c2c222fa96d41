"""Steps 2 and 3: the one-feature fit judges the residuals, the line is fitted to what it keeps, and so on in turn."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport exp, fabs
from libc.string cimport memcpy, memset

from meanshift_fast._native.simd cimport Memory, active, padded, zeros
from meanshift_fast._regression.design cimport Design
from meanshift_fast._regression.rules cimport Settings
from meanshift_fast._regression.start cimport find_start
from meanshift_fast._univariate.fit cimport Fitter
from meanshift_fast._univariate.grid cimport Grid, lay_out
from meanshift_fast._univariate.job cimport Answer, Job
from meanshift_fast._univariate.rules cimport Stated

import numpy as np

from meanshift_fast._univariate.fit import ANSWER

cdef double SURE = 40  # log odds

cdef enum:
    # What a row's weight depends on besides the one-feature answer.
    CENTRE, REACH, STEP, ROUNDING, SHAPE


@cython.final
cdef class Regressor:
    """For one design, whose first column is the constant if there is an intercept."""

    cdef Design design
    cdef Settings settings
    cdef bint has_intercept, has_errors
    cdef Memory memory
    cdef double* present
    cdef double* values
    cdef double* errors
    cdef double* slopes  # of each row's score, by its residual

    def __init__(self, Design design not None, Settings settings, bint has_intercept, bint has_errors):
        self.design, self.settings, self.has_intercept, self.has_errors = design, settings, has_intercept, has_errors
        self.memory = zeros(4 * design.ld)
        self.present = self.memory.doubles
        self.values, self.errors = self.present + design.ld, self.present + 2 * design.ld
        self.slopes = self.present + 3 * design.ld

    def fit(self, const double[:, :] responses, const double[::1] sizes, const double[::1] scales, Stated stated,
            const Py_ssize_t[:, ::1] subsets, const double[::1] central, Fitter fitter not None):
        """For each column of responses, centred on their median, whose values are about ``sizes`` large: (the
        coefficients; the answer for the residuals; the weights' shape; the sums of `sums`)."""
        cdef Design design = self.design
        cdef Py_ssize_t i, k, q = responses.shape[1], p = design.p
        if not (responses.shape[0] == central.shape[0] == design.n and sizes.shape[0] == scales.shape[0] == q):
            raise ValueError("the responses do not fit the design")
        cdef double[:, ::1] coefs = np.zeros((q, p)), shapes = np.zeros((q, SHAPE)), sums = self.empty_sums(q)
        cdef Answer[::1] answers = np.zeros(q, ANSWER)
        cdef Memory work = zeros((subsets.shape[0] + 2) * (p + 1))
        for k in range(q):
            PyErr_CheckSignals()
            with nogil:
                self.respond(responses[:, k])
                stated.scale, shapes[k, ROUNDING] = scales[k], self.settings.rounding * sizes[k]
                for i in range(design.n):
                    self.values[i] = self.present[i] * (central[i] >= 0)
                find_start(design, self.values, subsets, &central[0], &self.settings, work.doubles, &coefs[k, 0])
                stated.step = shapes[k, STEP] = self.step_of_levels(fitter, stated, &coefs[k, 0], shapes[k, ROUNDING])
                self.settle(fitter, stated, &coefs[k, 0], &answers[k], &shapes[k, 0])
                self.add_sums(&sums[k, 0])
        return coefs.base, answers.base, shapes.base, sums.base

    def sums(self, const double[:, :] responses, const double[:, ::1] coefs, const Answer[::1] answers,
             const double[:, ::1] shapes, const double[:, :, ::1] grams):
        """For each column of responses, with a row's weight w and score s: the sum of s a, and the lower triangles of
        those of w a a', s^2 a a' and s' a a'. The rows are new to the fit that had these grams."""
        cdef Design design = self.design
        cdef Py_ssize_t i, k, q = responses.shape[1], p = design.p
        shape = (responses.shape[0], *np.shape(coefs), len(answers), *np.shape(shapes), *np.shape(grams))
        if shape != (design.n, q, p, q, q, SHAPE, q, p, p):
            raise ValueError("the responses or their fits do not fit the design")
        cdef double[:, ::1] sums = self.empty_sums(q)
        with nogil:
            for k in range(q):
                self.respond(responses[:, k])
                memcpy(design.gram, &grams[k, 0, 0], p * p * sizeof(double))
                memset(design.weights, 0, design.n * sizeof(double))
                design.factorise()
                self.studentise(&coefs[k, 0], shapes[k, ROUNDING])
                self.weigh(&answers[k], &shapes[k, 0])
                for i in range(design.n):
                    design.leverages[i] = 1
                self.add_sums(&sums[k, 0])
        return sums.base

    cdef empty_sums(self, Py_ssize_t q):
        return np.zeros((q, self.design.p * (1 + 3 * self.design.p)))

    cdef void respond(self, const double[:] values) noexcept nogil:
        cdef Py_ssize_t i
        self.design.respond(values)
        for i in range(self.design.n):
            self.present[i] = values[i] == values[i]

    cdef double step_of_levels(self, Fitter fitter, Stated stated, const double* coef, double rounding) noexcept nogil:
        """Of responses such as ratings or counts, or zero. A line through one level leaves no outliers on the next."""
        cdef const double* precisions = self.design.precisions
        cdef Py_ssize_t i, count = 0, off = 0, near = 0, n = self.design.n
        cdef Grid grid
        for i in range(min(n, <Py_ssize_t> fitter.queue.settings.sample_size)):
            self.values[count] = self.design.response[i] / precisions[i]
            count += self.present[i] > 0
        if count == 0 or self.design.p == self.has_intercept:
            return 0
        stated.scale = stated.step = 0
        lay_out(self.values, NULL, count, count // 2 + 1, count, stated, &fitter.queue.settings, &grid)
        cdef double size, step = grid.step * grid.spacing
        self.design.subtract(coef, n if step else 0)
        for i in range(n if step else 0):
            size = self.present[i] * fabs(self.design.residuals[i]) / precisions[i]
            off, near = off + (size > rounding), near + (rounding < size < self.settings.neighbours[0] * step)
        return step if near > self.settings.neighbours[1] * off else 0

    cdef void settle(self, Fitter fitter, Stated stated, double* coef, Answer* answer,
                     double* shape) noexcept nogil:
        cdef Py_ssize_t i, count, n = self.design.n
        cdef const double* precisions = self.design.precisions
        cdef const double* errors = self.errors if self.has_errors else <double*> NULL
        cdef Job job
        cdef double scale
        cdef bint is_last = False
        cdef int turn
        for turn in range(self.settings.most_rounds):
            self.studentise(coef, shape[ROUNDING])
            count = 0
            for i in range(n):
                self.errors[count] = 1 / precisions[i]
                self.values[count] = self.design.scores[i] * self.errors[count]
                count += self.present[i] > 0
            if count == 0:
                return
            fitter.fit_values(self.values, errors, count, stated, &job)
            answer[0] = job.answer
            scale = 0 if job.grid.identical else min(job.grid.spread * job.grid.spacing / job.grid.error, answer.scale)
            shape[CENTRE] = answer.mean * self.has_intercept
            shape[REACH] = self.settings.reach * max(scale, stated.step)
            self.weigh(answer, shape)
            if is_last or turn == self.settings.most_rounds - 1:
                break
            is_last = self.design.step(n, coef) <= (self.settings.settled * scale) ** 2
            if self.has_intercept:
                coef[0] += shape[CENTRE]

    cdef void studentise(self, const double* coef, double rounding) noexcept nogil:
        """A row of weight w and leverage h has a residual of variance 1 + h (1 - 2 w). Those variances replace the
        leverages, and the residuals over their roots go to the scores."""
        cdef Py_ssize_t i
        cdef double* residuals = self.design.residuals
        cdef double* variances = self.design.leverages
        cdef const double* weights = self.design.weights
        cdef const double* precisions = self.design.precisions
        self.design.subtract(coef, self.design.n)
        self.design.find_leverages()
        for i in range(self.design.n):
            residuals[i] *= fabs(residuals[i]) > rounding * precisions[i]
            variances[i] = max(1 + variances[i] * (1 - 2 * weights[i]), self.settings.least_variance)
        active().root(variances, self.design.n, self.design.scores)
        for i in range(self.design.n):
            self.design.scores[i] = residuals[i] / self.design.scores[i]

    cdef void weigh(self, const Answer* answer, const double* shape) noexcept nogil:
        """A weight is the chance of being an inlier, times Tukey's. The residuals become those from the centre."""
        cdef const double* precisions = self.design.precisions
        cdef double* residuals = self.design.residuals
        cdef double offset, size, slope, log_odds, chance, inside, weight, fall
        cdef Py_ssize_t i
        for i in range(self.design.n):
            offset = self.design.scores[i] - answer.mean * precisions[i]
            size, slope = fabs(offset), answer.slope_below if offset < 0 else answer.slope_above
            if shape[REACH] == 0:  # an exact fit
                weight = slope = size == 0
            else:
                log_odds = slope * (size - (answer.reach_below if offset < 0 else answer.reach_above))
                chance = 1 if log_odds < -SURE / 4 else 0 if log_odds > SURE else 1 / (1 + exp(log_odds))
                inside = 1 - min(size / shape[REACH], 1.0) ** 2
                weight = chance * inside * inside
                fall = size * slope * (1 - chance) if 0 < chance < 1 and weight else 0
                slope = weight * (1 - fall) - 4 * chance * inside * (1 - inside)
            self.design.weights[i], self.slopes[i] = weight * self.present[i], slope * self.present[i]
            residuals[i] -= shape[CENTRE] * precisions[i]

    cdef void add_sums(self, double* out) noexcept nogil:
        """A fitted row's squared score counts over its variance, as in MacKinnon and White's HC2."""
        cdef Py_ssize_t i, j, p = self.design.p, n = self.design.n
        cdef double* scores = self.design.scores
        for i in range(n):
            scores[i] = self.design.weights[i] * self.design.residuals[i]
        for j in range(p):
            out[j] = active().dot(scores, self.design.columns + j * self.design.ld, padded(n))
        for i in range(n):
            scores[i] *= scores[i] / min(self.design.leverages[i], 1.0)
        self.design.add_gram(self.design.weights, n, out + p)
        self.design.add_gram(scores, n, out + p + p * p)
        self.design.add_gram(self.slopes, n, out + p + 2 * p * p)
