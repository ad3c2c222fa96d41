"""What the kernels are told. ``Settings`` has those fields of ``_model.settings.OneFeature`` that the Cython reads."""

from libc.math cimport exp, fabs


cdef struct Settings:
    int sample_size, shortness_power, padding_distinct, first_steps, fine_classes_from, most_passes
    int nearer_levels, most_steps, doubts_from
    double few_values_stretch, nodes_per_spread, least_spacing, least_spread, level_blur, pile_ratio, first_reach
    double bare_copy, parameter_cost, search_cost, distrust_cost, gaussian_gain, shape_gain, flat_gain
    double chance_deviance, chance_noise, misfit_cost, least_lead, temperature, most_skew
    double first_share, first_width, sample_shortfall, slim_majority, pile_quantile, reading_offset
    double fence, fence_margin, separate_copies, least_width, least_odds
    double[2] padding_ratio, padding_balance, bare_majority, not_gaussian, enough_values, few_steps
    double[2] wild_shape_cost, spare_bins, flat_tail, allowed_misfit, evidence, majority_lead, log_tails
    double[2] first_excess, repeatable, student_widening, split_majority, unsettled
    double[2] values_for_clouds, misfit_left, cloud_overlap
    double least_gain, farthest_gap, rung_ratio, rung_cost, copy_cost, clean_side_errors, other_codes
    double followed_share, followed_move, followed_majority, followed_quartiles
    double[2] followed_from, wandering
    double[2] shaped_overlap, copy_like, values_for_any_shifts, least_gap, misfit_for_any_shifts
    double[3] scale_slack, reading_weights, long_tail, contradiction


cdef struct Stated:
    double scale  # or zero
    double search  # the deviance that having chosen this feature among many is worth; infinite for no copies
    double step  # of the levels that the values had before a line was taken off them, or zero
    bint gaussian
    bint plain_mean  # whether the target is that, and not Huber's mean
    bint any_shifts  # whether a stated Gaussian or scale calls up the deconvolution
    bint is_null  # whether a smooth tail is the inliers' own, whatever the target
    int side  # 1 if shifts only go up, -1 if only down, and otherwise 0


cdef inline bint vouches_for_noise(Stated stated) noexcept nogil:
    return stated.gaussian or stated.scale > 0


cdef inline bint tells_tail_from_shifts(Stated stated) noexcept nogil:
    return stated.side or vouches_for_noise(stated)


cdef inline double share(double x) noexcept nogil:
    return min(x, 1.0) if x > 0 else 0


cdef inline double ramp(double x, const double* ends) noexcept nogil:
    return share((x - ends[0]) / (ends[1] - ends[0]))


cdef inline double square(double x) noexcept nogil:
    return x * x


cdef inline double inlier_chance(double log_odds) noexcept nogil:
    """From the log odds of being shifted. Beyond seven, it is zero or one to within a thousandth."""
    if fabs(log_odds) > 7:
        return log_odds < 0
    return 1 / (1 + exp(log_odds))
