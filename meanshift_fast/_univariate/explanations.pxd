from meanshift_fast._native.bundle cimport Bins, Bundle
from meanshift_fast._univariate.curves cimport Explanation
from meanshift_fast._univariate.rules cimport Settings, Stated

cdef enum:
    # In the order of their fits, since some start from an earlier one.
    LONE_GAUSSIAN, LONE_SHAPE, GIVEN_SCALE, GAUSSIAN_COPY, ONE_CLOUD, SHAPE_COPY, SHAPE_CLOUD, TWO_CLOUDS, TWO_COPIES
    ANY_SHIFTS, EXPLANATIONS


cdef enum Depth:
    # How far a search goes: to no explanation, to those before `SHAPE_COPY`, or to all.
    NONE, SIMPLE, RICH, DEPTHS


cdef struct Search:
    # One slice. Lengths, the stated scale too, are in the grid's units.
    Stated stated
    double n, spread
    bint smeared  # whether its classes hold unequal precisions
    # Of what is seen.
    double count, mean, deviation, skewness, occupied
    double departure  # from the Gaussian: chi-square, with three degrees of freedom
    double need  # for explanations, from 0 to 1
    Depth depth  # that it is known to need
    # What a parameter costs in deviance; a first guess with a part on each side; and the side of the heavier one,
    # and its skewness outwards.
    double parameter_cost
    Explanation first
    int side
    double excess_skewness
    Explanation[EXPLANATIONS] found
    double deconvolved_variance  # that not knowing the inliers adds to their mean, by `ANY_SHIFTS`


cdef void explain(Search* searches, const Bundle* bundle, Bins* bins, Depth depth,
                  const Settings* settings) noexcept nogil
cdef void explain_by_any_shifts(Search* search, const Bundle* bundle, int lane, Bins* bins,
                                const Settings* settings) noexcept nogil
cdef double majority_margin(const Search* search, const Settings* settings) noexcept nogil
cdef double beyond_chance(const Explanation* model, const Settings* settings) noexcept nogil
