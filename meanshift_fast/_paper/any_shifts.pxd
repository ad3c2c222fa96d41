from meanshift_fast._native.bundle cimport Bins


cdef struct Ladder:
    # The fields of `_model.settings.OneFeature` that the deconvolution reads.
    double farthest_gap, rung_ratio, rung_cost, temperature, least_width, least_gain
    int most_steps


cdef struct Deconvolution:
    # Given, in the units of the bins.
    double least_inliers, smear
    double least_gap  # in widths
    int side
    bint width_is_fixed
    # The inliers' curve: where the fit starts, and then where it ends.
    double location, width
    # Found. The size counts the parameters in use, and the cost is that of the rungs.
    double deviance, degrees, size, cost, shifted_share
    double variance  # that not knowing the inliers adds to their mean


cdef bint deconvolve(Bins* bins, int lane, const Ladder* ladder, Deconvolution* fit) noexcept nogil
