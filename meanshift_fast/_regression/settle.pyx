"""The fit to rows at hand. From a start, the one-feature fit judges the residuals, Huber's line is fitted to what it
keeps, the scale is fitted to that line, and so on in turn."""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from meanshift_fast._native.simd cimport LANES, active, zeros
from meanshift_fast._regression.outvoting cimport follow_majorities, trial_room
from meanshift_fast._regression.start cimport find_start
from meanshift_fast._regression.ties cimport Ties, find_ties, step_about_line
from meanshift_fast._regression.weights cimport knee_of
from meanshift_fast._univariate.histogram cimport nodes
from meanshift_fast._univariate.job cimport begin

cdef double NORMAL_MAD = 0.6744897501960817
# A row whose residual has less than this share of the noise's variance fixes a coefficient alone, and is not judged.
cdef double LEAST_VARIANCE = 0.02
# A round's steps end once they explain this share of what its first did, since the next round moves the target.
cdef double ROUND_SHARE = 0.01
cdef double NO_KNEE = 1e150  # in medians


@cython.final
cdef class Regressor:
    """For one design, and one response after another. A round is opened, its job is fitted, and it is closed."""

    def __init__(self, Weigher weigher not None, ScaleModel model not None, Stated stated,
                 const Py_ssize_t[:, ::1] subsets not None, const double[::1] inner not None):
        cdef Design design = weigher.design
        cdef Py_ssize_t ld = design.ld
        if not model.n == inner.shape[0] == design.n:
            raise ValueError("the ranks or the inner rows do not fit the design")
        self.design = design
        self.weigher = weigher
        self.model = model
        self.settings = weigher.settings
        self.stated = stated
        self.subsets = subsets
        self.inner = inner
        self.memory = zeros(4 * ld + LANES + trial_room(design) + (subsets.shape[0] + 2) * (design.p + 1))
        self.studentised = self.memory.doubles
        self.judged = self.studentised + ld
        self.shares = self.judged + ld
        self.values = self.shares + ld
        self.trials = self.values + ld + LANES
        self.candidates = self.trials + trial_room(design)

    cdef int take_up(self, const double[:] responses, Task task, Fitter fitter) except -1 nogil:
        """It leaves a chance of one on the rows that are on the first line."""
        cdef Rule* rule = &self.rule
        cdef double* voters = self.shares
        cdef Py_ssize_t i
        self.is_busy = True
        self.task = task
        self.rounds = 0
        memset(rule, 0, sizeof(Rule))
        rule.rounding = task.rounding
        rule.knee = self.settings.knee
        if self.stated.plain_mean:
            rule.knee = NO_KNEE
        self.design.respond(responses)
        cdef Ties ties = find_ties(self.design, responses, task.zero, self.stated.plain_mean, fitter, &self.settings,
                                   voters)
        cdef double scale = find_start(self.design, voters, self.subsets, &self.inner[0], &self.settings,
                                       self.candidates, task.coef)
        self.weigher.find_residuals(task.coef, rule)
        rule.step = step_about_line(self.design, ties, &self.settings)
        if ties.pile_step:  # the pile would pass for the noise, and all others for shifted copies of it
            rule.search = INFINITY
        scale = max(max(scale, rule.step), rule.rounding)
        cdef double reach = self.settings.first_reach * scale
        follow_majorities(self.design, reach, &self.settings, self.trials, task.coef)
        self.design.subtract(task.coef, self.design.n)
        for i in range(self.design.n):
            self.weigher.chances[i] = self.design.present[i] * (fabs(self.design.residuals[i]) < reach)
            self.weigher.scales[i] = 1

    cdef int open_round(self) except -1 nogil:
        self.studentise()
        self.scale_moved = self.rounds == 0 or self.fit_scales()
        self.pose_job()

    cdef int close_round(self) except -1 nogil:
        """After the last, the task has its results."""
        self.read_job()
        cdef bint line_moved = self.fit_line()
        self.rounds += 1
        if self.rounds == self.settings.most_rounds or not (line_moved or self.scale_moved):
            self.conclude()

    cdef int studentise(self) except -1 nogil:
        """A row of chance c and leverage h has a residual of variance 1 + h (1 - 2 c), so a good leverage point that
        was left out comes back."""
        cdef const double* leverages = self.weigher.leverages
        cdef double* variances = self.values
        cdef double variance
        cdef Py_ssize_t i
        self.weigher.find_residuals(self.task.coef, &self.rule)
        self.weigher.find_leverages()
        for i in range(self.design.n):
            variance = 1 + leverages[i] * (1 - 2 * self.weigher.chances[i])
            self.judged[i] = self.design.present[i] * (variance > LEAST_VARIANCE)
            variances[i] = max(variance, LEAST_VARIANCE)
        active().root(variances, self.design.n, variances)
        for i in range(self.design.n):
            self.studentised[i] = self.design.residuals[i] / variances[i]

    cdef bint fit_scales(self) noexcept nogil:
        """Returns whether they moved. Noise goes both ways, so rows that were set aside count as far as there are as
        many on the other side. A noisy group then comes back, and a shifted one does not."""
        cdef const double* chances = self.weigher.chances
        cdef double* scales = self.weigher.scales
        cdef double* sizes = self.weigher.scaled
        cdef double* slopes = self.task.scale_slopes
        cdef double least_size = self.rule.step / 2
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
                sizes[i] = max(fabs(self.studentised[i]), least_size) / scales[i]
            typical = self.median_size(sizes, self.shares, 0)
            if typical == 0 or not self.model.improve(sizes, self.shares, typical, &self.settings, slopes, scales):
                break
            moved = True
        return moved

    cdef void pose_job(self) noexcept nogil:
        """The one-feature fit is to judge the scaled residuals. Without any, its job is not open."""
        cdef const double* scales = self.weigher.scales
        cdef const double* judged = self.judged
        cdef double* scaled = self.weigher.scaled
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

        cdef Stated stated = self.stated
        stated.scale = self.task.given_scale / sqrt(squares / count)
        stated.step = self.rule.step
        stated.search = self.rule.search
        if 2 * off_line < count and not stated.step:  # these zeros are an exact line, and no pile among the data
            stated.plain_mean = False
        begin(&self.job, count, stated, NULL, &self.description)
        self.job.is_open = count > 0
        # The line's error comes from the noisy rows, so those are the ones that count: Kish's effective number.
        self.effective_rows = squares * squares / fourths

    cdef void read_job(self) noexcept nogil:
        """It gives each row its chance."""
        cdef Answer* answer = self.task.answer
        cdef Rule* rule = &self.rule
        cdef double* chances = self.weigher.chances
        cdef Py_ssize_t i
        if self.job.n == 0:
            memset(answer, 0, sizeof(Answer))
            answer.slope_below = answer.slope_above = INFINITY
            rule.center = rule.length = rule.reach_below = rule.reach_above = 0
            memcpy(chances, self.design.present, self.design.n * sizeof(double))
            return
        cdef double kept = self.effective_rows * (1 - self.job.answer.contamination)
        cdef double spare = max(kept - self.design.p, 1.0)
        adopt(&self.job, 1 + self.settings.few_rows * self.design.p / (spare * spare), rule)
        answer[0] = self.job.answer
        self.weigher.look_up(rule, 0, chances)
        for i in range(self.design.n):
            chances[i] = max(chances[i], self.design.present[i] - self.judged[i])

    cdef bint fit_line(self) except -1 nogil:
        """Huber's, by reweighted least squares. Returns whether it moved."""
        cdef Rule* rule = &self.rule
        cdef double* coef = self.task.coef
        cdef double first = -1
        cdef double variance = 0
        cdef double explained
        for _ in range(self.settings.most_steps):
            self.weigher.find_residuals(coef, rule)
            self.find_medians()
            self.weigher.weigh(rule)
            explained = self.design.step(self.design.n, coef)
            variance = (max(rule.median, rule.step) / NORMAL_MAD) ** 2
            if first < 0:
                first = explained
            if explained <= max(self.settings.settled_step ** 2 * variance, ROUND_SHARE * first):
                break
        return first > self.settings.settled ** 2 * variance

    cdef void find_medians(self) noexcept nogil:
        cdef Rule* rule = &self.rule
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

    cdef int conclude(self) except -1 nogil:
        cdef Rule* rule = &self.rule
        self.weigher.find_leverages()
        self.weigher.find_residuals(self.task.coef, rule)
        self.weigher.weigh(rule)
        self.weigher.find_scores(rule)
        self.weigher.calibrate(rule)
        self.weigher.add_sums(rule, self.task.sums)
        self.task.answer.knee = knee_of(rule)
        memcpy(self.task.chances, self.weigher.chances, self.design.n * sizeof(double))
        if self.task.rule:
            self.task.rule[0] = self.rule
        self.is_busy = False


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
