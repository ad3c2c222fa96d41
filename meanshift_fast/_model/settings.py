"""Every number that can change an answer, with its meaning. docs/method.md has the formulas that they stand in.

Nothing is decided at a threshold. A `Ramp` (a, b) turns a statistic into a share: 0 up to a, 1 from b on, and linear
between. It falls if b < a. The kernels are handed these values on each call, so a test can change any of them.
"""

from dataclasses import dataclass

Ramp = tuple[float, float]


@dataclass
class OneFeature:
    """A *spread* is the standard deviation that the shortest half of the values implies."""

    # The grid

    # Values that place the grid. They fix the spread to 4%, and all others only have to be counted.
    sample_size: int = 1024
    # Near-shortest halves share in the centre by this power of their shortness, so that it moves continuously.
    shortness_power: int = 8
    # The shortest half of few values is too short: it is lengthened by 1 + this / n.
    few_values_stretch: float = 3.0
    # Nodes in a spread. Shifts can double the spread, and a valley is then about two nodes wide.
    nodes_per_spread: float = 4.0
    # In steps between levels: the least spacing of nodes, which evens out uneven levels, and the least spread.
    least_spacing: float = 0.6
    least_spread: float = 1.2
    # Values within this of neighbouring whole numbers are levels that a gain has blurred.
    level_blur: float = 0.1
    # A value is a pile by as much as it is more than this many times as frequent as any other.
    pile_ratio: float = 3.0
    # A pile is padding by that ratio, and by the count on its thinner side over that on its thicker one; if there are
    # so many other distinct values, for the commonest of a few levels is no padding.
    padding_ratio: Ramp = (8.0, 16.0)
    padding_balance: Ramp = (0.05, 0.2)
    padding_distinct: int = 20
    # A given scale is the spread, within a factor exp(this) of the values' own. Chance allows exp(the second / n) more
    # where theirs is smaller, and exp(the third / n) where it is larger.
    scale_slack: tuple[float, float, float] = (0.7, 16.0, 4.0)
    # With errors: the reach, in median residuals, and the steps of the M-estimate about which values are standardised.
    first_reach: float = 3.0
    first_steps: int = 4
    # From so many values on, a class of precisions is half an octave wide, since a whole one's blur would show.
    fine_classes_from: int = 2000
    # Passes over the values. Another is made only if the sample has put the grid far from the answer.
    most_passes: int = 4

    # Gaps and valleys

    # An empty stretch, in spreads. The unit grows by this share of the distance, as a tail's own spacings do.
    gap: Ramp = (1.5, 2.6)
    gap_growth: float = 0.175
    # The relative standard error of a spread is this over sqrt(n).
    spread_noise: float = 1.2
    # The root of a valley's density over that of the group beyond it, after adding so many standard errors.
    valley: Ramp = (0.95, 0.6)
    valley_noise: float = 1.25
    # Nodes over which that group's density is taken. Being wide, they make no peak of a pile at the edge.
    group_nodes: int = 7
    # A valley is as good as a gap where a spread of it holds so many times sqrt(n) values: cutting there costs less
    # than the standard error.
    thin_valley: Ramp = (0.4, 0.2)
    # The share set aside at which the majority becomes bare. A wrong cut then costs most, so a valley must be deeper
    # by this over sqrt(n), and a copy must gain this much more in deviance.
    bare_majority: Ramp = (0.25, 0.5)
    bare_valley: float = 1.0
    bare_copy: float = 14.0

    # Copies

    # They are looked for as far as the values are not Gaussian, by a chi-square of three degrees; and, without a
    # scale, as far as there are enough values to fit one.
    not_gaussian: Ramp = (4.0, 8.0)
    enough_values: Ramp = (10.0, 20.0)
    # Occupied bins beyond the parameters. A few levels can be fitted by anything.
    spare_bins: Ramp = (0.0, 2.0)
    # A parameter costs this times log n in deviance. Having any shifted part costs the second, unless the user has
    # stated the scale or the side.
    parameter_cost: float = 0.6
    search_cost: float = 3.0
    # Noise that is both skewed and heavy-tailed can pass for nearly any shifts: it costs this times (skew log tail)².
    wild_shape_cost: float = 45.0
    # What an explanation pays for doubting the user's shape or scale.
    distrust_cost: float = 8.0
    # No family is exact, so a part must gain this much deviance for each value: little for an exact copy of Gaussian
    # noise, and otherwise more than the misfit of ordinary shapes.
    gaussian_gain: float = 0.0005
    shape_gain: float = 0.0125
    # Flat pieces tile any density, so by the log of the tail they must gain up to so many times more.
    flat_tail: Ramp = (0.5, 2.5)
    flat_gain: float = 4.0
    # A fit is as good as chance allows within this deviance for each degree of freedom, so many of its standard
    # deviations, and so much for each value: the second where the user has stated the noise, or classes blur it.
    chance_deviance: float = 0.75
    chance_noise: float = 0.875
    allowed_misfit: tuple[float, float] = (0.002, 0.02)
    # The cost of each unit beyond that. So a part must explain three quarters of what its rival leaves.
    misfit_cost: float = 3.0
    # By the standard errors of its lead, a part is set aside; and before that the centre moves to the median.
    evidence: Ramp = (-0.25, 1.5)
    shoulder: Ramp = (-2.0, 0.0)
    # Added to a lead's deviance when its standard error is taken, so that this is never zero.
    least_lead: float = 2.0
    # Explanations with as many parts are averaged by exp(-score / this): a likelihood tempered by half.
    temperature: float = 4.0
    # The inliers' share must pass one half by this over sqrt(n), or by the second if that is less.
    majority_lead: tuple[float, float] = (3.0, 0.06)
    # A part would be found again as far as the standard error that it adds is small beside the move that it makes.
    repeatable: Ramp = (0.7, 0.35)
    # Values expected in each spread, whatever the curves, so that a stray one cannot bend them.
    scatter: float = 0.02
    # A Gaussian narrower than this many spreads has fitted a pile, and any curve under the second many nodes one bin.
    least_width: tuple[float, float] = (0.35, 0.3)
    # The family: the largest skew, and the range of the log of the tail, from Cauchy's to the uniform's.
    most_skew: float = 1.5
    log_tails: tuple[float, float] = (-3.5, 6.0)
    # With a stated side, a part is shifted by at least so many of the noise's widths, and by its own extra width.
    least_sided_shift: float = 1.2
    # A fit starts from inliers of this share and width in spreads. A part starts from the values in excess of them,
    # as far as these lie so many widths out.
    first_share: float = 0.7
    first_width: float = 0.8
    first_excess: Ramp = (0.5, 1.5)
    first_skew: float = 0.1
    # It ends after so many steps, or when one would gain less than this deviance.
    most_steps: int = 25
    least_gain: float = 0.1

    # The centre

    # Huber's knee, in robust deviations: the first plus the second times sqrt(n). With a stated side it is the third.
    knee: tuple[float, float, float] = (0.5, 0.1, 1.2)
    # A robust deviation comes from the quartiles. A shoulder inflates those, so it is at most this many spreads.
    most_deviation: float = 1.15
    # Up to the first many robust deviations from the median, Huber's mean stands. The excess counts in the second.
    ordinary_skew: tuple[float, float] = (0.35, 0.4)
    # The density at the median comes from the quantiles this far to each side.
    density_span: float = 0.15
    # The answer then also varies with the robust deviation, which widens the median's standard error by this factor.
    median_noise: float = 1.35
    # A scale from k kept values widens the standard error by 1 + the first / (k - 1), about as Student's t does at 95%.
    # They were kept for being close, so that term grows by the second times the number set aside, over k - 1.
    student_widening: tuple[float, float] = (3.5, 3.0)

    # Doubts

    # Values beyond the first many robust deviations pull the mean by over the second, plus the third over n. An
    # exponential tail pulls by 0.04.
    long_tail: tuple[float, float, float] = (3.0, 0.08, 10.0)
    # No group holds a majority if one gap takes this share of the shortest half, plus the second over n.
    split_majority: tuple[float, float] = (0.15, 25.0)
    # The share that is too near one half to be called a majority.
    slim_majority: float = 0.505
    # The doubt about what to set aside multiplies the standard error by over the first, and the values are
    # plainly not Gaussian: by the second, as a chi-square.
    unsettled: tuple[float, float] = (4.0, 50.0)
    # With fewer values than this, chance alone would raise doubts in a large stack.
    doubts_from: int = 100
    # A given scale is contradicted by this log ratio plus so many standard errors; where it seems too large, plus the
    # third over n. A stated Gaussian is contradicted by the second's square in deviance, beyond the allowed misfit.
    contradiction: tuple[float, float, float] = (0.03, 5.0, 16.0)


one_feature = OneFeature()
