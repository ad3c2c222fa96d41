"""A row's weight, its score, and the sums that give Newton's step and the standard errors.

The score is c ψ(r): the chance c of being kept, times the residual clipped at the knee. The line makes the scores
orthogonal to the columns.
"""

cimport cython
from libc.math cimport fabs
from libc.string cimport memcpy

from meanshift_fast._native.simd cimport LANES, active, zeros

import numpy as np

cdef Rule a_rule
RULE = np.asarray(<Rule[:1]> &a_rule).dtype

cdef double MEDIAN_WINDOW = 0.1  # of the median, on each side: where the density of the distances is taken
cdef double LEAST_DOUBT = 1e-3  # so that all rows share a doubt that shows in none of their chances
cdef double LEAST_SHARE = 1e-6  # for one that divides
# In median distances, the half-width of the flat density that is as high as a Gaussian's peak.
cdef double FLAT_WIDTH = 1.86


@cython.final
cdef class Weigher:
    def __init__(self, Design design not None, const double[::1] leniencies, Settings settings):
        cdef Py_ssize_t ld = design.ld + LANES
        if leniencies.shape[0] != design.n:
            raise ValueError("the leniencies do not fit the design")
        self.design = design
        self.settings = settings
        self.memory = zeros(7 * ld)
        self.scales = self.memory.doubles
        self.leverages = self.scales + ld
        self.scaled = self.leverages + ld
        self.chances = self.scaled + ld
        self.scores = self.chances + ld
        self.slopes = self.scores + ld
        self.leniencies = self.slopes + ld
        memcpy(self.leniencies, &leniencies[0], design.n * sizeof(double))

    def sums(self, const double[:] responses, const double[:] scales, const double[::1] coef, const Rule[::1] rule,
             const double[:, ::1] gram, double leverage):
        """Those of `add_sums`, under the one rule. Leverages come from the Gram matrix, or without one are all as
        given."""
        cdef Design design = self.design
        cdef Py_ssize_t p = design.p
        cdef Py_ssize_t i
        if responses.shape[0] != design.n or scales.shape[0] != design.n or coef.shape[0] != p:
            raise ValueError("the responses, scales or coefficients do not fit the design")
        if rule.shape[0] != 1 or not 0 <= rule[0].length <= NODES or (gram is not None and np.shape(gram) != (p, p)):
            raise ValueError("the rule or the Gram matrix does not fit the design")
        cdef double[::1] sums = np.zeros(sums_size(p))
        with nogil:
            design.respond(responses)
            self.find_residuals(&coef[0], &rule[0])
            for i in range(design.n):
                self.scales[i] = scales[i]
                self.scaled[i] = design.residuals[i] / (scales[i] * self.leniencies[i])
                self.leverages[i] = leverage
            if gram is not None:
                memcpy(design.lower, &gram[0, 0], p * p * sizeof(double))
                design.factorise()
                design.find_leverages(self.leverages)
            self.look_up(&rule[0], 0, self.chances)
            self.weigh(&rule[0])
            self.find_scores(&rule[0])
            self.add_sums(&rule[0], &sums[0])
        return sums.base

    cdef void find_residuals(self, const double* coef, const Rule* rule) noexcept nogil:
        cdef const double* precisions = self.design.precisions
        cdef const double* response = self.design.response
        cdef double* residuals = self.design.residuals
        cdef double share = self.settings.rounding
        cdef double rounding = rule.rounding
        cdef Py_ssize_t i
        self.design.subtract(coef, self.design.n)
        for i in range(self.design.n):
            residuals[i] *= fabs(residuals[i]) > rounding * precisions[i] + share * fabs(response[i])

    cdef int find_leverages(self) except -1 nogil:
        """Among the rows that are kept."""
        self.design.weigh(self.chances, self.design.n)
        self.design.find_leverages(self.leverages)

    cdef void look_up(self, const Rule* rule, double offset, double* out) noexcept nogil:
        """The chances that the scaled residuals would have if they were larger by the offset."""
        cdef const double* present = self.design.present
        cdef Py_ssize_t n = self.design.n
        cdef Py_ssize_t i
        if rule.length < 2:
            for i in range(n):
                out[i] = present[i] * (-rule.reach_below <= self.scaled[i] - rule.center <= rule.reach_above)
            return
        active().look_up(rule.kept, rule.length, rule.first, self.scaled, rule.center - offset, rule.factor, n, out)
        for i in range(n):
            out[i] *= present[i]

    cdef void weigh(self, const Rule* rule) noexcept nogil:
        """A weight is the score over the residual."""
        cdef const double* residuals = self.design.residuals
        cdef double* weights = self.design.weights
        cdef double knee = knee_of(rule)
        cdef Py_ssize_t i
        for i in range(self.design.n):
            weights[i] = self.chances[i]
            if fabs(residuals[i]) > knee:
                weights[i] *= knee / fabs(residuals[i])

    cdef void find_scores(self, const Rule* rule) noexcept nogil:
        """And their slopes c ψ' + c' ψ, where c' is taken over one node of the table."""
        cdef const double* residuals = self.design.residuals
        cdef const double* weights = self.design.weights
        cdef double clipped, change
        cdef double node = 1
        cdef Py_ssize_t i
        if rule.length >= 2:
            node = 1 / rule.factor
        self.look_up(rule, node / 2, self.slopes)
        self.look_up(rule, -node / 2, self.scores)
        for i in range(self.design.n):
            change = (self.slopes[i] - self.scores[i]) / (node * self.scales[i] * self.leniencies[i])
            self.scores[i] = weights[i] * residuals[i]
            self.slopes[i] = 0
            if self.chances[i] > 0:
                clipped = self.scores[i] / self.chances[i]
                self.slopes[i] = self.chances[i] * (weights[i] == self.chances[i]) + change * clipped

    cdef double inside_knee(self, const Rule* rule, Py_ssize_t i) noexcept nogil:
        """About the share of the noise at this row that lies within the knee, which scales both its score and slope."""
        cdef double width = FLAT_WIDTH * rule.scaled_median * self.scales[i]
        if width <= knee_of(rule):
            return 1
        return max(knee_of(rule) / width, LEAST_SHARE)

    cdef void calibrate(self, Rule* rule) noexcept nogil:
        """Find the rule's mean slope and mean square, from the scores."""
        cdef double count = 0
        cdef double freedom = 0
        cdef double slopes = 0
        cdef double squares = 0
        cdef double chance, inside
        cdef Py_ssize_t i
        for i in range(self.design.n):
            chance = self.chances[i]
            inside = self.inside_knee(rule, i)
            count += chance * inside
            freedom += chance * (1 - chance * self.leverages[i])
            slopes += self.slopes[i]
            squares += (self.scores[i] / (inside * self.scales[i])) ** 2
        rule.mean_slope = slopes / max(count, LEAST_SHARE)
        rule.mean_square = squares / max(freedom, LEAST_SHARE)

    cdef int add_sums(self, const Rule* rule, double* out) except -1 nogil:
        """The sum of score times row, and its derivative by the log of the medians; that of the rows times the size
        of their scores that is in doubt; the lower triangles of the Gram matrices weighted by the chance of being kept
        and inside the knee, by the scores' variances and by their slopes; and the counts.

        A row's variance is its squared score over (1 - h)², which is MacKinnon and White's HC3. As far as its leverage
        h is high, the residual says little of the noise, and the row takes the variance and slope that its scale
        implies. It takes that slope too as far as its noise is wider than the knee, since few rows then have any.
        In a rare level, which may be noisier than its scale says, the variance is at least the unclipped residual's.
        """
        cdef Py_ssize_t p = self.design.p
        cdef double* matrices = out + 3 * p
        cdef double* counts = matrices + 3 * p * p
        cdef double window = 2 * MEDIAN_WINDOW * rule.median
        cdef double chance, leverage, modelled, own, inside, implied, below
        cdef Py_ssize_t i
        self.design.correlate(self.scores, self.design.n, out)
        for i in range(self.design.n):
            self.scaled[i] = self.scores[i] * (self.design.weights[i] < self.chances[i])
        if rule.median > rule.step:
            self.design.correlate(self.scaled, self.design.n, out + p)
        for i in range(self.design.n):
            self.scaled[i] = (1 - self.chances[i] + LEAST_DOUBT) * fabs(self.scores[i])
            counts[<int> DOUBT] += self.scaled[i]
        self.design.correlate(self.scaled, self.design.n, out + 2 * p)
        for i in range(self.design.n):
            chance = self.chances[i]
            leverage = chance * self.leverages[i]
            modelled = min(leverage / self.settings.modelled_leverage, 1.0)
            own = (self.scores[i] / max(1 - leverage, LEAST_SHARE)) ** 2
            inside = self.inside_knee(rule, i)
            implied = chance * rule.mean_square * (inside * self.scales[i]) ** 2
            self.scores[i] = (1 - modelled) * own + modelled * implied
            if self.leniencies[i] > 1:
                own = (chance * self.design.residuals[i] / max(1 - leverage, LEAST_SHARE)) ** 2
                self.scores[i] = max(self.scores[i], own * (1 - 1 / self.leniencies[i]))
            self.slopes[i] += max(modelled, 1 - inside) * (chance * inside * rule.mean_slope - self.slopes[i])
            self.scaled[i] = chance * inside
            counts[<int> KEPT] += chance
            counts[<int> SQUARES] += chance * (self.design.residuals[i] * (chance > 0)) ** 2
            counts[<int> SCALE_SQUARES] += chance * self.scales[i] ** 2
            if window > 0:
                below = min(max(0.5 + (rule.median - fabs(self.design.residuals[i])) / window, 0.0), 1.0)
                counts[<int> BELOW_MEDIAN] += chance * below
                counts[<int> DENSITY] += chance * (0 < below < 1) / (2 * MEDIAN_WINDOW)
        self.design.add_gram(self.scaled, self.design.n, matrices)
        self.design.add_gram(self.scores, self.design.n, matrices + p * p)
        self.design.add_gram(self.slopes, self.design.n, matrices + 2 * p * p)
