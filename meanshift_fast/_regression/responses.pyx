"""Responses that share a design. Several are in hand at once, so that their residuals fill the lanes of a bundle."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport PyObject

from meanshift_fast._native.bundle cimport BUNDLED
from meanshift_fast._regression.settle cimport Regressor, Task
from meanshift_fast._regression.weights cimport Rule, sums_size
from meanshift_fast._univariate.fit cimport Fitter
from meanshift_fast._univariate.job cimport Answer, Job

import numpy as np

from meanshift_fast._regression.weights import RULE
from meanshift_fast._univariate.fit import ANSWER

MOST_REGRESSORS = BUNDLED


def fit_responses(tuple regressors, Fitter fitter not None, const double[:, :] responses, const double[::1] origins,
                  const double[::1] roundings, const double[::1] scales, bint keep_rules):
    """For each column of responses, less its origin: (the coefficients; the slopes of the log scale; the answer for the
    scaled residuals; the rule, if those are kept; the weigher's sums; the rows' chances)."""
    cdef Regressor first = regressors[0]
    cdef Regressor regressor
    cdef PyObject* team[BUNDLED]
    cdef int size = min(len(regressors), BUNDLED)
    cdef Py_ssize_t q = responses.shape[1]
    cdef Py_ssize_t p = first.design.p
    cdef bint fits = origins.shape[0] == roundings.shape[0] == scales.shape[0] == q
    cdef int j
    for j in range(size):
        regressor = regressors[j]
        fits &= regressor.design.n == responses.shape[0] and regressor.design.p == p and regressor.model is first.model
        team[j] = <PyObject*> regressor
    if not fits:
        raise ValueError("the responses do not fit the design")

    cdef double[:, ::1] coefs = np.zeros((q, p))
    cdef double[:, ::1] scale_slopes = np.zeros((q, first.model.d + 1))
    cdef double[:, ::1] sums = np.zeros((q, sums_size(p)))
    cdef double[:, ::1] chances = np.empty((q, responses.shape[0]))
    cdef Answer[::1] answers = np.zeros(q, ANSWER)
    cdef Rule[::1] rules = np.zeros(q * keep_rules, RULE)
    cdef Task task
    cdef Py_ssize_t k = 0
    cdef int served = size
    while served:
        PyErr_CheckSignals()
        with nogil:
            for j in range(size):
                if k == q or (<Regressor> team[j]).is_busy:
                    continue
                task = Task(-origins[k], roundings[k], scales[k], &coefs[k, 0], &scale_slopes[k, 0], &sums[k, 0],
                            &chances[k, 0], &answers[k], NULL)
                if keep_rules:
                    task.rule = &rules[k]
                (<Regressor> team[j]).take_up(responses[:, k], task, fitter)
                k += 1
            served = make_round(team, size, fitter)
    return coefs.base, scale_slopes.base[:, :-1], answers.base, rules.base, sums.base, chances.base


cdef int make_round(PyObject** team, int size, Fitter fitter) except -1 nogil:
    """For each regressor that has a response in hand. Returns their count."""
    cdef Job* jobs[BUNDLED]
    cdef double* values[BUNDLED]
    cdef int count = 0
    cdef int j
    for j in range(size):
        if (<Regressor> team[j]).is_busy:
            (<Regressor> team[j]).open_round()
            jobs[count] = &(<Regressor> team[j]).job
            values[count] = (<Regressor> team[j]).values
            count += 1
    fitter.fit_together(jobs, values, count)
    for j in range(size):
        if (<Regressor> team[j]).is_busy:
            (<Regressor> team[j]).close_round()
    return count
