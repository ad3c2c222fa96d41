"""The fit to rows at hand. From a start, the one-feature fit judges the residuals, Huber's line is fitted to what it
keeps, the scale is fitted to that line, and so on in turn."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from meanshift_fast._native.simd cimport LANES, Memory, active, zeros
from meanshift_fast._regression.design cimport Design
from meanshift_fast._regression.outvoting cimport trial_room, follow_majorities
from meanshift_fast._regression.rules cimport Settings
from meanshift_fast._regression.scales cimport ScaleModel
from meanshift_fast._regression.start cimport find_start
from meanshift_fast._regression.ties cimport Ties, find_ties, step_about_line
from meanshift_fast._regression.weights cimport Rule, Weigher, knee_of, sums_size
from meanshift_fast._univariate.fit cimport Fitter
from meanshift_fast._univariate.histogram cimport nodes
from meanshift_fast._univariate.job cimport Answer, Description, Job
from meanshift_fast._univariate.rules cimport Stated

import numpy as np

from meanshift_fast._regression.weights import RULE
from meanshift_fast._univariate.fit import ANSWER

cdef double NORMAL_MAD = 0.6744897501960817
# A row whose residual has less than this share of the noise's variance fixes a coefficient alone, and is not judged.
cdef double LEAST_VARIANCE = 0.02
# A round's steps end once they explain this share of what its first did, since the next round moves the target.
cdef double ROUND_SHARE = 0.01
cdef double NO_KNEE = 1e150  # in medians


@cython.final
cdef class Regressor:
    """For one design, and one response after another."""

    cdef Design design
    cdef Weigher weigher
    cdef ScaleModel model
    cdef Fitter fitter
    cdef Settings settings
    cdef Stated stated
    cdef Description description
    cdef Memory memory
    # For each row: its residual over the standard deviation that this would have if the noise's were one; one if it
    # is judged; and room for two more values.
    cdef double* studentised
    cdef double* judged
    cdef double* shares
    cdef double* values

    def __init__(self, Weigher weigher not None, ScaleModel model not None, Fitter fitter not None, Stated stated):
        cdef Py_ssize_t ld = weigher.design.ld
        if model.n != weigher.design.n:
            raise ValueError("the ranks do not fit the design")
        self.design = weigher.design
        self.weigher = weigher
        self.model = model
        self.fitter = fitter
        self.settings = weigher.settings
        self.stated = stated
        self.memory = zeros(4 * ld + LANES)
        self.studentised = self.memory.doubles
        self.judged = self.studentised + ld
        self.shares = self.judged + ld
        self.values = self.shares + ld

    def fit(self, const double[:, :] responses, const double[::1] origins, const double[::1] roundings,
            const double[::1] scales, const Py_ssize_t[:, ::1] subsets, const double[::1] inner, bint keep_rules):
        """For each column of responses, less its origin: (the coefficients; the slopes of the log scale; the answer
        for the scaled residuals; the rule, if those are kept; the weigher's sums; the rows' chances)."""
        cdef Design design = self.design
        cdef Py_ssize_t q = responses.shape[1]
        cdef Py_ssize_t p = design.p
        cdef Py_ssize_t k
        cdef bint columns_fit = origins.shape[0] == roundings.shape[0] == scales.shape[0] == q
        if not (columns_fit and responses.shape[0] == inner.shape[0] == design.n):
            raise ValueError("the responses do not fit the design")
        cdef double[:, ::1] coefs = np.zeros((q, p))
        cdef double[:, ::1] scale_slopes = np.zeros((q, self.model.d + 1))
        cdef double[:, ::1] sums = np.zeros((q, sums_size(p)))
        cdef double[:, ::1] chances = np.empty((q, design.n))
        cdef Answer[::1] answers = np.zeros(q, ANSWER)
        cdef Rule[::1] rules = np.zeros(q * keep_rules, RULE)
        cdef Memory candidates = zeros((subsets.shape[0] + 2) * (p + 1))
        cdef Memory trials = zeros(trial_room(design))
        cdef Rule rule
        memset(&rule, 0, sizeof(Rule))
        rule.knee = self.settings.knee
        if self.stated.plain_mean:
            rule.knee = NO_KNEE
        for k in range(q):
            PyErr_CheckSignals()
            with nogil:
                rule.rounding = roundings[k]
                design.respond(responses[:, k])
                self.begin(responses[:, k], -origins[k], subsets, &inner[0], candidates.doubles, trials.doubles,
                           &coefs[k, 0], &rule)
                self.settle(scales[k], &coefs[k, 0], &scale_slopes[k, 0], &answers[k], &rule)
                self.conclude(&coefs[k, 0], &rule, &sums[k, 0])
                answers[k].knee = knee_of(&rule)
                memcpy(&chances[k, 0], self.weigher.chances, design.n * sizeof(double))
            if keep_rules:
                rules[k] = rule
        return coefs.base, scale_slopes.base[:, :-1], answers.base, rules.base, sums.base, chances.base

    cdef int begin(self, const double[:] responses, double zero, const Py_ssize_t[:, ::1] subsets, const double* inner,
                   double* candidates, double* trials, double* coef, Rule* rule) except -1 nogil:
        """It leaves a chance of one on the rows that are on the first line."""
        cdef double* voters = self.shares
        cdef Py_ssize_t i
        cdef Ties ties = find_ties(self.design, responses, zero, self.stated.plain_mean, self.fitter, &self.settings,
                                   voters)
        cdef double scale = find_start(self.design, voters, subsets, inner, &self.settings, candidates, coef)
        self.weigher.find_residuals(coef, rule)
        rule.step = step_about_line(self.design, ties, &self.settings)
        rule.search = 0
        if ties.pile_step:  # the pile would pass for the noise, and all others for shifted copies of it
            rule.search = INFINITY
        scale = max(max(scale, rule.step), rule.rounding)
        cdef double reach = self.settings.first_reach * scale
        follow_majorities(self.design, reach, &self.settings, trials, coef)
        self.design.subtract(coef, self.design.n)
        for i in range(self.design.n):
            self.weigher.chances[i] = self.design.present[i] * (fabs(self.design.residuals[i]) < reach)
            self.weigher.scales[i] = 1

    cdef int settle(self, double given_scale, double* coef, double* scale_slopes, Answer* answer,
                    Rule* rule) except -1 nogil:
        cdef bint scale_moved = True
        cdef bint line_moved
        cdef int turn
        for turn in range(self.settings.most_rounds):
            self.studentise(coef, rule)
            if turn:
                scale_moved = self.fit_scales(rule, scale_slopes)
            self.judge(given_scale, answer, rule)
            line_moved = self.fit_line(coef, rule)
            if not (line_moved or scale_moved):
                break

    cdef int studentise(self, const double* coef, const Rule* rule) except -1 nogil:
        """A row of chance c and leverage h has a residual of variance 1 + h (1 - 2 c), so a good leverage point that
        was left out comes back."""
        cdef const double* leverages = self.weigher.leverages
        cdef double* variances = self.values
        cdef double variance
        cdef Py_ssize_t i
        self.weigher.find_residuals(coef, rule)
        self.weigher.find_leverages()
        for i in range(self.design.n):
            variance = 1 + leverages[i] * (1 - 2 * self.weigher.chances[i])
            self.judged[i] = self.design.present[i] * (variance > LEAST_VARIANCE)
            variances[i] = max(variance, LEAST_VARIANCE)
        active().root(variances, self.design.n, variances)
        for i in range(self.design.n):
            self.studentised[i] = self.design.residuals[i] / variances[i]

    cdef bint fit_scales(self, const Rule* rule, double* slopes) noexcept nogil:
        """Returns whether they moved. Noise goes both ways, so rows that were set aside count as far as there are as
        many on the other side. A noisy group then comes back, and a shifted one does not."""
        cdef const double* chances = self.weigher.chances
        cdef double* scales = self.weigher.scales
        cdef double* sizes = self.weigher.scaled
        cdef Py_ssize_t n = self.design.n
        cdef double[2] aside = [0, 0]
        cdef double[2] balance
        cdef double typical
        cdef bint moved = False
        cdef Py_ssize_t i
        for i in range(n):
            aside[self.studentised[i] > 0] += self.judged[i] * (1 - chances[i])
        balance[0] = min(aside[0], aside[1]) / max(aside[0], 1.0)
        balance[1] = min(aside[0], aside[1]) / max(aside[1], 1.0)
        for i in range(n):
            self.shares[i] = self.judged[i] * (chances[i] + (1 - chances[i]) * balance[self.studentised[i] > 0])
        for _ in range(self.settings.scale_steps):
            for i in range(n):
                sizes[i] = max(fabs(self.studentised[i]), rule.step / 2) / scales[i]
            typical = self.median_size(sizes, self.shares, 0)
            if typical == 0 or not self.model.improve(sizes, self.shares, typical, &self.settings, slopes, scales):
                break
            moved = True
        return moved

    cdef void judge(self, double given_scale, Answer* answer, Rule* rule) noexcept nogil:
        """The one-feature fit to the scaled residuals gives each row its chance."""
        cdef const double* scales = self.weigher.scales
        cdef const double* judged = self.judged
        cdef double* scaled = self.weigher.scaled
        cdef double* chances = self.weigher.chances
        cdef Py_ssize_t n = self.design.n
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t i
        cdef double squares = 0
        cdef double fourths = 0
        cdef Py_ssize_t off_line = 0
        for i in range(n):
            scaled[i] = judged[i] * self.studentised[i] / (scales[i] * self.weigher.leniencies[i])
        for i in range(n):
            self.values[count] = scaled[i]
            count += judged[i] > 0
            off_line += scaled[i] != 0
            squares += judged[i] * scales[i] * scales[i]
            fourths += judged[i] * (scales[i] * scales[i]) * (scales[i] * scales[i])
        if count == 0:
            memset(answer, 0, sizeof(Answer))
            answer.slope_below = answer.slope_above = INFINITY
            rule.center = rule.length = rule.reach_below = rule.reach_above = 0
            memcpy(chances, self.design.present, n * sizeof(double))
            return

        cdef Stated stated = self.stated
        cdef Job job
        stated.scale = given_scale / sqrt(squares / count)
        stated.step = rule.step
        stated.search = rule.search
        if 2 * off_line < count and not rule.step:  # these zeros are an exact line, and no pile among the data
            stated.plain_mean = False
        self.fitter.fit_values(self.values, NULL, count, stated, &self.description, &job)

        # The line's error comes from the noisy rows, so those are the ones that count: Kish's effective number.
        cdef double kept = squares * squares / fourths * (1 - job.answer.contamination)
        cdef double spare = max(kept - self.design.p, 1.0)
        adopt(&job, 1 + self.settings.few_rows * self.design.p / (spare * spare), rule)
        answer[0] = job.answer
        self.weigher.look_up(rule, 0, chances)
        for i in range(n):
            chances[i] = max(chances[i], self.design.present[i] - judged[i])

    cdef bint fit_line(self, double* coef, Rule* rule) except -1 nogil:
        """Huber's, by reweighted least squares. Returns whether it moved."""
        cdef double first = -1
        cdef double variance = 0
        cdef double explained
        for _ in range(self.settings.most_steps):
            self.weigher.find_residuals(coef, rule)
            self.find_medians(rule)
            self.weigher.weigh(rule)
            explained = self.design.step(self.design.n, coef)
            variance = (max(rule.median, rule.step) / NORMAL_MAD) ** 2
            if first < 0:
                first = explained
            if explained <= max(self.settings.settled_step ** 2 * variance, ROUND_SHARE * first):
                break
        return first > self.settings.settled ** 2 * variance

    cdef void find_medians(self, Rule* rule) noexcept nogil:
        cdef const double* residuals = self.design.residuals
        cdef const double* scales = self.weigher.scales
        cdef double* sizes = self.shares
        cdef bint varies = False
        cdef Py_ssize_t i
        rule.median = rule.scaled_median = self.median_size(residuals, self.weigher.chances, self.design.p)
        for i in range(self.design.n):
            sizes[i] = residuals[i] / scales[i]
            varies |= scales[i] != 1
        if varies:
            rule.scaled_median = self.median_size(sizes, self.weigher.chances, self.design.p)

    cdef double median_size(self, const double* values, const double* shares, Py_ssize_t fitted) noexcept nogil:
        """Of the values with over half a share, beyond so many that a fit can make zero."""
        cdef double* sizes = self.values
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t i
        for i in range(self.design.n):
            sizes[count] = fabs(values[i])
            count += shares[i] > 0.5
        if count == 0:
            return 0
        active().sort(sizes, count)
        return sizes[min((count + fitted) // 2, count - 1)]

    cdef int conclude(self, const double* coef, Rule* rule, double* sums) except -1 nogil:
        self.weigher.find_leverages()
        self.weigher.find_residuals(coef, rule)
        self.weigher.weigh(rule)
        self.weigher.find_scores(rule)
        self.weigher.calibrate(rule)
        self.weigher.add_sums(rule, sums)


cdef void adopt(Job* job, double leniency, Rule* rule) noexcept nogil:
    """What the job keeps, with its bounds moved out by this factor."""
    job.answer.reach_below *= leniency
    job.answer.reach_above *= leniency
    rule.reach_below = job.answer.reach_below
    rule.reach_above = job.answer.reach_above
    rule.center = job.answer.mean
    rule.length = job.description.length
    if rule.length:
        rule.center = job.grid.center
        rule.factor = 1 / (job.grid.spacing * leniency)
        rule.first = nodes()[job.description.first].place
        memcpy(rule.kept, job.description.kept, rule.length * sizeof(double))
