"""The thresholds of every rule, with their reasons. docs/method.md has the formulas that they stand in. Guards against
overflow, the constants of solvers, and the paper's parameters are named beside their code.

What goes is decided by degrees. A `Ramp` (a, b) turns a statistic into a share: 0 up to a, 1 from b on, and linear
between. It falls if b < a. The kernels are handed these values on each call, so a test can change any of them.
"""

from dataclasses import dataclass

import numpy as np

from .._native.arrays import Array

Ramp = tuple[float, float]


def ramp(statistic: float, ends: Ramp) -> float:
    share = (statistic - ends[0]) / (ends[1] - ends[0])
    return min(float(share), 1.0) if share > 0 else 0.0


def ramps(statistics: Array, ends: Ramp) -> Array:
    return np.clip((statistics - ends[0]) / (ends[1] - ends[0]), 0, 1)


@dataclass
class OneFeature:
    """A *spread* is the standard deviation that the shortest half of the values implies."""

    # The grid

    # Values that place the grid. They fix the spread to 4%, and all others only have to be counted.
    sample_size: int = 1024
    # If a gap splits their shortest half, the majority may be short of half of them, by so many standard errors.
    sample_shortfall: float = 3.0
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
    # A table's column holds codes if most values are whole numbers, and this share of those is not the commonest.
    other_codes: float = 0.02
    # The level next to a majority lies at this quantile of the other values' distances, past strays and shifted copies.
    # Under the plain mean the same holds for zeros, so the others are data unless three quarters of them are outliers.
    pile_quantile: float = 0.25
    # But if more distinct values lie nearer, they are amounts, and a frequent value beyond them is a sentinel.
    nearer_levels: int = 10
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

    # An empty stretch, in spreads. The unit grows by this share of the distance, as a tail's own spacings do; and by
    # the second under the plain mean, where a power tail must count in full.
    gap: Ramp = (1.5, 2.6)
    gap_growth: tuple[float, float] = (0.2, 0.7)
    # The relative standard error of a spread is this over sqrt(n).
    spread_noise: float = 1.2
    # The root of a valley's density over that of the group beyond it, after adding so many standard errors; the
    # second under the plain mean, where a tail's last few values count.
    valley: Ramp = (0.95, 0.6)
    valley_noise: tuple[float, float] = (1.25, 3.0)
    # Those densities are per unit that grows by this share of the distance. No tail with a mean then rises again,
    # but the flat floor of a smear does.
    floor_growth: float = 0.2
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
    not_gaussian: Ramp = (5.0, 9.0)
    enough_values: Ramp = (10.0, 20.0)
    # Richer explanations take most of the time, and with few values they change the error by 1%. So their prior weight
    # goes by the count of values.
    values_for_clouds: Ramp = (30.0, 50.0)
    # That of a shape's copy, and of two parts, also goes by the deviance beyond chance that the simpler ones leave.
    misfit_left: Ramp = (0.0, 4.0)
    # Occupied bins beyond the parameters. A few levels can be fitted by anything.
    spare_bins: Ramp = (0.0, 2.0)
    # A parameter costs this times log n in deviance. Having any shifted part costs the second, unless the user has
    # stated the scale or the side.
    parameter_cost: float = 0.6
    search_cost: float = 3.0
    # Noise that is both skewed and heavy-tailed can pass for nearly any shifts: it costs (skew log tail)² times the
    # first, and the second for each value.
    wild_shape_cost: tuple[float, float] = (45.0, 0.1)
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
    # By the standard errors of its lead, a part is set aside.
    evidence: Ramp = (-0.25, 1.5)
    # Added to a lead's deviance when its standard error is taken, so that this is never zero.
    least_lead: float = 2.0
    # Explanations with as many parts are averaged by exp(-score / this): a likelihood tempered by half.
    temperature: float = 4.0
    # The inliers' share must pass one half by this over sqrt(n), or by the second if that is less.
    majority_lead: tuple[float, float] = (3.0, 0.06)
    # A part would be found again as far as the standard error that it adds is small beside the move that it makes.
    repeatable: Ramp = (0.7, 0.35)
    # Unless the user has stated the noise or a side, a cloud must keep its distance, or it may be the inliers' own
    # tail. That goes by the mean chance of being shifted that it gives an inlier.
    cloud_overlap: Ramp = (0.26, 0.2)
    # A shape and its cloud can pass for any long tail, so they must lie further apart. That goes by the mean chance
    # of being an inlier that they give a shifted value, which is high for a tail however small its share.
    shaped_overlap: Ramp = (0.3, 0.22)
    # That chance is an inlier's of being shifted, times the odds of being an inlier. They count as at least this, or
    # the upper half of a very skewed sample would pass.
    least_odds: float = 2.5
    # Neither limit holds for a cloud that is as good as a copy, by the log of its extra width plus its own skew.
    copy_like: Ramp = (0.3, 0.15)
    # Values expected in each spread, whatever the curves, so that a stray one cannot bend them.
    scatter: float = 0.02
    # A curve under so many nodes wide has fitted one bin.
    least_width: float = 0.3
    # The family: the largest skew, and the range of the log of the tail, from Cauchy's to the uniform's.
    most_skew: float = 1.5
    log_tails: tuple[float, float] = (-3.5, 6.0)
    # A fit starts from inliers of this share and width in spreads. A part starts from the values in excess of them,
    # as far as these lie so many widths out.
    first_share: float = 0.7
    first_width: float = 0.55
    first_excess: Ramp = (0.5, 1.5)
    # It ends when a step would gain less than this deviance; or after the first many steps plus the second for each
    # value, since the start is then already within the noise; or after the most.
    least_gain: float = 0.1
    few_steps: tuple[float, float] = (0.5, 0.03)
    most_steps: int = 25

    # Any shifts, if the user has stated a Gaussian or a scale

    # The deconvolution takes as long as a hundred short slices, and with few values a cloud does as well. So its prior
    # weight goes by the count of values.
    values_for_any_shifts: Ramp = (100.0, 200.0)
    # It also goes by the deviance beyond chance that exact copies leave. Near shifts leave little, so this is early.
    misfit_for_any_shifts: Ramp = (-10.0, -6.0)
    # The gap about the inliers starts at so many of their widths, where shifts hardly overlap them. Each rung narrows
    # it by the ratio. It ends at the first if the scale is given, which takes about a billion values to resolve; and
    # otherwise at the second, since nearer shifts then pass for width.
    farthest_gap: float = 4.0
    rung_ratio: float = 1.32
    least_gap: tuple[float, float] = (0.42, 0.7)
    # What a rung costs in deviance. Less leaves the answer noisier, and more leaves a bias.
    rung_cost: float = 3.0
    # What each copy beyond the first costs against other explanations. Most only smooth a tail, so it is Akaike's.
    copy_cost: float = 2.0

    # The centre

    # Huber's knee, in median distances. That is two deviations of a Gaussian, where it keeps 99% of the information.
    knee: float = 3.0
    # Few values cannot show a near copy, so their knee is at most the first plus the second times sqrt(n).
    short_knee: tuple[float, float] = (0.75, 0.12)
    # It is at least so many given scales, since what is far can then be told by distance.
    given_knee: float = 1.2
    # The answer stays within so many median distances of the median. That binds on clean values only if they are more
    # skewed than a gamma of shape 0.4. A wider one lets a smear of 45% pull the answer by over six deviations.
    fence: float = 1.5
    # A sample's bounds on those two allow for so many standard errors, so that they fail once in thousands of fits.
    fence_margin: float = 3.7

    # The standard error

    # The other two readings take all evidence as so many standard errors weaker and stronger.
    reading_offset: float = 1.5
    # The lenient answer's squared distance counts by the first, plus the second times the squared skew of what is kept
    # towards it: a skewed majority is likely to have a tail of its own. The strict answer's counts by the third.
    reading_weights: tuple[float, float, float] = (0.6, 3.0, 0.02)
    # A scale from k kept values widens the standard error by 1 + the first / (k - 1), about as Student's t does at 95%.
    # They were kept for being close, so that term grows by the second times the number set aside, over k - 1.
    student_widening: tuple[float, float] = (3.5, 3.0)

    # Windows

    # A window follows an earlier one's fit until this share of its values has been replaced, and at most the second for
    # each value by which it is longer than the first. In a shorter one, a single value can change what is kept.
    followed_share: float = 0.08
    followed_from: tuple[float, float] = (64.0, 0.25)
    # A series wanders if its values lie nearer to their neighbours than to others, by this balance of signs. Its shape
    # then changes as it goes, and only the second share of that may be replaced.
    wandering: tuple[float, float] = (0.4, 0.05)
    # It gets its own fit if that would move it by over so many standard errors, which chance does once in thousands.
    followed_move: float = 1.5
    # Or if less than this share might be kept, since a bare majority can give way at any step.
    followed_majority: float = 0.6
    # Or if the kept values' quartiles lie so many deviations out. Flat noise has 0.87, and two equal lumps have one.
    followed_quartiles: float = 0.92

    # Doubts

    # Values beyond the first many median distances pull the mean by over the second, plus the third over n. An
    # exponential tail pulls by 0.06.
    long_tail: tuple[float, float, float] = (4.5, 0.12, 15.0)
    # Copies that are so many widths apart are separate groups, one of which should be the majority.
    separate_copies: float = 3.0
    # No group holds a majority if one gap takes this share of the shortest half, plus the second over n.
    split_majority: tuple[float, float] = (0.15, 25.0)
    # The share that is too near one half to be called a majority.
    slim_majority: float = 0.505
    # The doubt about what to set aside multiplies the standard error by over the first, and the values are
    # plainly not Gaussian: by the second, as a chi-square.
    unsettled: tuple[float, float] = (8.0, 50.0)
    # With fewer values than this, chance alone would raise doubts in a large stack.
    doubts_from: int = 100
    # A given scale is contradicted by this log ratio plus so many standard errors; where it seems too large, plus the
    # third over n. A stated Gaussian is contradicted by the second's square in deviance, beyond the allowed misfit.
    contradiction: tuple[float, float, float] = (0.03, 5.0, 16.0)
    # With a stated side, the scale exceeds the clean side's by at most this over the root of the count.
    clean_side_errors: float = 3.0


@dataclass
class ManyColumns:
    # The sample that is searched: about so many values, within these bounds on its rows; and, to estimate a
    # covariance, at least so many rows for each column. A shift of two takes about the upper bound to show. Columns are
    # ranked and described on fewer rows.
    sample_values: int = 2**20
    sample_rows: tuple[int, int] = (2**7, 2**16)
    sample_rows_per_column: int = 24
    described_rows: int = 2**12
    # Wide rows are too few for a robust scale of each column, which some of thousands would undercut by far. Theirs is
    # the root mean square, in which a value fades out beyond so many robust scales.
    wide_clip: float = 100.0
    # Or beyond this power of the end of the cells' own tail, which is extrapolated from where such shares of them lie
    # further out. Gradients and counts have ordinary cells of a thousand robust scales.
    tail_margin: float = 2.5
    tail_shares: tuple[float, float] = (0.01, 0.1)
    # If all columns have steps, the median distance counts as at least so many of their median.
    least_steps: float = 2.2
    # A row is padding if it is so many times as frequent as any of so many others. At most so many rows are.
    padding_ratio: int = 8
    padding_distinct: int = 20
    most_paddings: int = 3

    # The scatter

    # Student's t with so few degrees of freedom bounds every row's pull, and loses a tenth of a Gaussian's information.
    tail_dof: float = 4.0
    # Its weights are renewed at most so often, or until they change by less than this share.
    scatter_steps: int = 4
    settled_weights: float = 0.1
    # This share of each column's variance is added, so that rounding in a collinear direction is no distance.
    ridge: float = 1e-4
    # Correlations count in the distances as far as there are so many rows for each column. With fewer than the
    # second, the covariance that is returned is a diagonal plus the components that stand out of the noise.
    rows_for_correlations: Ramp = (2.0, 5.0)
    # Those are at most this share of all, and each column keeps the second share of its variance on the diagonal.
    factor_share: float = 0.34
    least_diagonal: float = 0.05
    # The centre and the scales were fitted to the rows, so a new row may be further out by this share over n.
    new_row_slack: float = 8.0

    # Directions

    # Columns, principal components and splits that get a line in each round.
    columns_tried: int = 3
    components_tried: int = 2
    splits_tried: int = 3
    # Splits are searched for in the leading components: at most so many, with so many rows for each.
    most_components: int = 128
    rows_per_component: float = 8.0
    # Rows that serve as starts; with a fifth of the rows shifted, six point the right way. A start calls the rows
    # beyond so many standard deviations a group, with log odds of this slope.
    random_starts: int = 32
    first_cut: tuple[float, float] = (1.1, 3.0)
    # (steps of EM, splits kept) in each heat. All but the last run on the described rows. Directions with a larger
    # cosine are the same.
    heats: tuple[tuple[int, int], ...] = ((5, 16), (8, 6), (6, 6))
    same_direction: float = 0.95
    # What chance gains in deviance: for each dimension searched, where independent rows would give 3 and those of a
    # time series give more; and in any small sample, over its rows.
    search_cost: float = 4.5
    few_rows_cost: float = 250.0
    # A shape gains from the search too, so a copy pays only this share of that against it.
    copy_search_share: float = 0.25
    # Any copy pays this too, since many lines are tried.
    least_search: float = 10.0
    # Lines are fitted to the rows within so many times the distance from which rows are far.
    searched_reach: float = 1.5
    # And only as far out as their mean squared distance stays within so many times the median's. Under a given cov
    # it is the second, and the rows beyond are far.
    tail_variance: tuple[float, float] = (1.5, 3.0)

    # Groups

    # Rounds of the search. More groups than this are a cloud.
    most_groups: int = 10
    # A group counts by its gain over what chance gains.
    evidence: Ramp = (1.0, 1.6)
    # Levels that no column shows are known by their even spacing: if so much is set aside, by the mean cosine of its
    # phase, and by the share of that which is not on the nearest level.
    crowded_levels: Ramp = (0.31, 0.35)
    on_levels: Ramp = (0.2, 0.5)
    third_level: Ramp = (0.02, 0.05)
    # And if it moves the mean by so many standard errors; the rest is left to the distances and the mixture.
    least_move: Ramp = (0.75, 1.5)
    # And if it is shifted by so many deviations. A nearer one's side is a guess, and a wrong side doubles the error.
    least_shift: Ramp = (1.2, 1.45)
    # A group is a copy by the squared relative difference between its covariance and the rest's.
    unlike: Ramp = (0.6, 0.3)
    # The least and the most rows of each that are compared. Fewer have no shape.
    compared_rows: tuple[int, int] = (6, 1024)
    # It stands apart by its distance in standard deviations: from 4 on, a valley shows between equal Gaussians.
    apart: Ramp = (3.4, 4.3)
    # The rest is plain by the deviance for each row that its best explanation leaves along its worst line.
    plain: Ramp = (0.028, 0.018)
    # Beyond so many standard deviations, it goes whatever it looks like.
    plainly_far: Ramp = (8.0, 14.0)
    # So does a smear, which is too wide to stand apart, if its mean lies so many of the rest's own deviations away.
    remote: Ramp = (10.0, 20.0)
    # If one column makes this share of its distance, it may be that column's tail. That goes by the ratio of its
    # quartiles, which for exponential shifts is 4.8.
    one_column: Ramp = (0.8, 0.9)
    tail_quartiles: Ramp = (6.0, 9.0)
    # If the rest still fall into groups when no more can go, a group is one of those as far as it is narrower than the
    # rest along their line, by this ratio, and not many times further out than theirs.
    own_width: Ramp = (0.7, 0.5)
    own_distance: Ramp = (4.0, 2.0)
    # Groups that overlap leave the rest flat along some line, by its excess kurtosis less its squared skewness. A near
    # group is one more of them as far as it is narrower along that line than it is elsewhere, by this ratio.
    lumpy: Ramp = (-0.05, -0.2)
    lump_distance: Ramp = (9.0, 6.0)
    lump_width: Ramp = (0.95, 0.87)
    # It stays if the rest is plain. Otherwise it may go, with a warning if this share of the rows does.
    lost_lumps: float = 0.05
    # A group of another shape may stand apart and stay. This share of the rows is then worth a warning.
    left_in: float = 0.08
    # Among lines, a group that only stands apart ranks with this share of its gain, and any other with the second.
    priority: tuple[float, float] = (0.3, 0.02)
    # The gain is weighed by this power of the group's share, so that a copy goes before the table's own small groups.
    share_power: float = 0.5
    # Within so many standard deviations, Fisher's direction to the group is tried too. Beyond, any direction will do.
    polished_within: float = 20.0
    # Within so many, it may overlap the rest. It is then fitted again once the later ones are gone, if the rest is
    # plain; and the first one's line is fitted to all rows.
    near_within: float = 8.0

    # Cells, and Gaussian rows

    # A row counts as having a shifted cell if its chance of having none is below this.
    surely_shifted: float = 0.1
    # What is left is Gaussian as far as its columns' skewness and kurtosis are within so many standard errors, beyond
    # this much for each row. The second is for a mixture's inliers if the user has vouched for them, since atoms fit a
    # law of shifts only roughly. Student's t of five degrees has more in each column.
    gaussian_columns: Ramp = (9.0, 5.0)
    shape_tolerance: tuple[float, float] = (0.005, 0.02)

    # The centre

    # The pull of shifted rows across a sampled axis is removed unless that adds so many times the mean's variance.
    most_leak_noise: float = 25.0
    # A tail that pulls by over the first many median distances, plus the second over n, is worth a warning.
    long_tail: float = 0.37
    chance_pull: float = 4.5
    # Each column's answer stays within so many median distances of its median. A skewed column's answer lies near its
    # mean here, so one feature's fence would bind on many real tables.
    fence: float = 3.0
    # A sample's bounds for the fence allow for so many standard errors. They fail with a chance under 1e-13.
    fence_margin: float = 8.0

    # Missing cells

    # EM runs on about so many values. So many steps give the Gaussian that completes them for the search, in which a
    # row weighs less beyond so many median distances.
    completed_values: int = 2**16
    first_completions: int = 4
    completion_knee: float = 2.0
    # So many more split it in two.
    pair_completions: int = 5
    # What the fits to single columns set aside starts that split if it is this share of the rows. From the same share
    # of one column on, remote cells take their rows out.
    column_group: float = 0.03
    # After the search, the lines are fitted again in the first few steps, to the rows that show this share of one.
    lines_renewed: int = 2
    least_seen: float = 0.05
    # It ends after so many steps, or when nothing moves by so many standard errors.
    most_completions: int = 20
    settled_move: float = 0.2
    # Each column is searched on at least so many of its present cells, if it has them.
    least_present: int = 64

    # A given covariance allows so many times its variance, beyond chance: in the worst direction, and on average.
    allowed_variance: tuple[float, float] = (1.3, 1.1)


@dataclass
class Mixtures:
    """Distances are in the inliers' deviations, and gains in log-likelihood."""

    # When one is tried

    # Without cov, it takes so many rows for each column to estimate one.
    rows_per_column: float = 10.0
    # If nothing is stated, the rows within so many median distances must lean one way, by so many standard errors.
    lean_reach: float = 2.5
    lean_evidence: float = 4.0
    # The typical column must depart from a Gaussian by less than this for each row, as a gamma of shape 20 does.
    own_skew: float = 0.04
    # And there must be so many columns and rows; in fewer, the trial would slow every skewed table and seldom stand.
    least_columns: int = 6
    least_rows: int = 3000
    # Then so many further atoms must leave the inliers Gaussian, in so many of the spectrum's axes, and first on so
    # many rows. That keeps a failed trial cheap.
    tried_atoms: int = 2
    tried_axes: int = 1
    tried_rows: int = 2**13
    # And one that is no wider than the noise must lie so far away, or it may be the skew of a single column.
    least_copy_shift: float = 3.0

    # The subspace

    # With b = beta sqrt(k), about 80% of the rows count, and rows a few units off the inliers' shell hardly do.
    beta: float = 3.0
    # It has at most so many axes.
    most_directions: int = 24
    # With cov there is at least one, if the trace passes its noise by so many standard errors.
    trace_errors: float = 4.0
    # Without cov, the move of the weighted mean is one more, if that passes its noise by so many standard errors.
    lean_errors: float = 2.0
    # So is a near group's shift, if the sine of its angle with the others is over this.
    new_direction: float = 0.5
    # Rows fade out from the first many deviations beyond the inliers' shell, as a Gaussian of the second width.
    taper: tuple[float, float] = (6.0, 2.0)
    # So many coordinates are held in memory, which is about 100 MB. Further rows count in one last step.
    gathered_values: int = 2**24

    # Atoms

    # The first level has at least so many rows, and each further one so many times more.
    first_rows: int = 2**12
    level_ratio: int = 4
    # A fit's time grows as the square of their number. Beyond this, wide atoms stand for the rest.
    most_atoms: int = 16
    # A new one must gain this for each dimension in which it was sought, which is what noise can give.
    gain_per_coordinate: float = 1.25
    # It must lie so far from the inliers, or it only splits them. With so many times the gain it may stay nearer until
    # the search ends.
    least_distance: float = 0.8
    provisional_gain: float = 3.0
    # With that gain, so many splits in a row may leave the inliers without their majority.
    splits_without_majority: int = 3
    # So many signs of misfit are tried. Each must have this share of the gain, which it understates by far; and could
    # pull the mean by this share of its standard error.
    signs_tried: int = 2
    least_sign: float = 0.02
    least_pull: float = 0.1
    # A split starts with this share of the atom, and at least so far away.
    first_split: tuple[float, float] = (0.25, 1.2)
    # The search ends after so many splits in a row that move the mean by less than so many standard errors.
    idle_splits: int = 2
    idle_move: float = 0.5

    # The covariance

    # Atoms within this distance may patch a given one. They must beat a free one by this gain, which a wrong side does
    # in under 3% of draws.
    patching_within: float = 2.2
    lead_over_free_cov: float = 2.0
    # An atom counts in an estimated one by its variance over the inliers'.
    copy_width: Ramp = (1.4, 1.2)
    # It is the inliers' alone if wider atoms that lie so far away hold this share of the rows.
    wide_apart: float = 5.0
    wide_share: float = 0.05

    # Across the subspace

    # The shifts are likely to leave it by an angle of this sine. Under the second, the error that remains is about its
    # square, and the rounds end. There are at most so many.
    likely_tilt: float = 0.5
    settled_tilt: float = 0.07
    most_rounds: int = 4
    # The next round keeps the axes along which the atoms vary by so many times what noise gives.
    axis_noise: float = 4.0

    # The standard error

    # A split that fell short counts in it by the share of the gain that it reached.
    doubted_gain: Ramp = (0.3, 0.8)
    # An excess variance that no atom explains adds this share of itself, so that three standard errors cover the bias
    # from shifts in a quarter of the rows.
    doubted_excess: float = 0.03


@dataclass
class Regressions:
    # The predictors

    # A value is remote if it is so many times the range of the others from their median. No smooth tail has such a gap,
    # and any line could pass through the row.
    remote: float = 30.0
    # The same if only a few distinct values lie beyond, as codes such as -999 do. They flatten a line from here on.
    remote_code: float = 6.0
    # Such rows come back if their responses lie within so many prediction errors of the others' line, and over as many
    # deviations from where an ordinary predictor would put them. Noise seldom goes so far.
    vouching_errors: float = 4.0
    # A few rows cannot show that their level is noisier than the rest. So the bounds of what is kept move out for them
    # by this times their excess leverage: about threefold for five rows.
    level_leniency: float = 12.0
    # Under weights, a level has about so many rows in the resample, or all of its own, however light they are.
    level_draws: float = 30.0
    # Rows that give a predictor's median and ranks, to 3% of its spread.
    outlined_rows: int = 2048

    # Tied responses

    # A value that this share of the responses have is a pile. A flat line through it would win on trimmed squares.
    pile_share: float = 0.1
    # The others join a pile if the nearest is within this share of the lower quartile of their distances from it.
    pile_gap: float = 0.5
    # Levels are noise if, of the residuals that are not zero, over the second share lie within the first many steps.
    # Otherwise they are those of an exact line.
    neighbours: tuple[float, float] = (1.5, 0.25)

    # The start

    # Its candidates are the median line after so many steps, and that of this share of the rows whose predictors are
    # innermost.
    median_steps: int = 5
    inner_share: float = 0.5
    # And lines through so many random sets of rows. With more columns than the second, hardly any set would be clean.
    random_starts: int = 24
    most_random_columns: int = 20
    # Each takes so many steps on a few rows. The finalists take more, on more.
    screened_rows: int = 256
    screened_rows_per_column: int = 16
    screening_steps: int = 1
    finalists: int = 3
    refined_rows: int = 2048
    refining_steps: int = 8
    # Tukey's constant, at which half of the rows may be wild; and by what factor a finalist must beat the median line.
    tuning: float = 1.547
    start_gain: float = 1.02
    # A row is on the first line within so many of its S-scales.
    first_reach: float = 3.0
    # That line is tried through at most so many rows that outvote it, and gives up after so many failures. A trial
    # fails if the squares of the rows that stay on the line grow by more than the last factor.
    most_trials: int = 32
    most_failures: int = 4
    most_harm: float = 1.25

    # The scale

    # A slope of its log is zero unless its square exceeds so many of its variances, plus twice the log of their number.
    scale_evidence: float = 5.0
    # In each round, at most so many slopes are moved, and none that changes the scales by less than this share.
    scale_steps: int = 12
    settled_scale: float = 0.02

    # The line

    # With p coefficients and m more rows kept, some line passes close to most of any noise. So the bounds of what is
    # kept move out by the factor 1 + this p / m².
    few_rows: float = 8.0
    # Huber's knee, in median distances. It is that of the fit to one feature.
    knee: float = 3.0
    # Rounds of judging and fitting end after so many, or when the line moves by less than so many standard errors.
    most_rounds: int = 15
    settled: float = 0.2
    # The same for Huber's steps within a round.
    most_steps: int = 10
    settled_step: float = 0.02
    # A residual below this share of the responses' median distance from their median is rounding.
    rounding: float = 1e-13

    # Doubts

    # A part of the design that loses less than this share of its rows has a clear majority, however few they are.
    split_share: float = 0.4
    # If this share of the rows is set aside beyond all that are kept, the line may bend there.
    end_share: float = 0.05
    # Either takes so many rows. Fewer outliers lie together by chance.
    doubted_rows: int = 6

    # Standard errors

    # From this leverage on, as in a level of three rows, a row's variance is wholly the modelled one.
    modelled_leverage: float = 1 / 3
    # In any direction, the scores' slope counts as at least this share of what it would be with no rows in doubt.
    least_slope: float = 0.3

    # Many rows

    # The line is found on a sample: so many rows, or so many for each predictor.
    sample_rows: int = 2**14
    sample_rows_per_column: int = 50
    # A row is rare if its leverage in the sample is over that of a level of so many rows, and so many times the mean.
    # Such rows are fetched from all, up to this share of the sample, lest bad leverage points take it over.
    rare_rows: float = 32.0
    rare_leverage: float = 3.0
    rare_share: float = 1 / 16
    # Newton's steps on all rows end after so many, or when the square of the move, in units of the noise, is within so
    # many standard errors. The error that a step leaves is a small share of that square.
    most_passes: int = 6
    settled_pass: float = 8.0


@dataclass
class Pooling:
    # The running median has a run for so many slices, which fixes it to a few percent; and at most so many runs.
    run_slices: int = 100
    most_runs: int = 64
    # A robust log scale varies so many times more than that of a Gaussian sample.
    extra_noise: float = 1.5
    # If the true log scales scatter by more than this about the median, the slices share nothing.
    unrelated: float = 0.5


@dataclass
class Discoveries:
    # The null is the central Gaussian. It is the fit's own as far as that and its shifted parts beat a lone shape by
    # this deviance; it holds this share of the values at its centre; and the central one is so many times wider.
    lead_over_shape: Ramp = (2.0, 8.0)
    clear_centre: Ramp = (0.9, 0.94)
    swollen_centre: Ramp = (1.12, 1.25)
    # A given scale is contradicted by a null that is wider by this log ratio, plus so many standard errors.
    scale_slack: tuple[float, float] = (0.03, 3.0)
    # Shifted parts leave the scale less certain: its degrees of freedom fall by 1 + this times their share.
    mixture_noise: float = 4.0
    # The central window reaches the first times n to the minus second standard deviations, as in Efron's locfdr. It
    # reaches at least the third, 92% of the null, since a discrete null has a narrow centre and ordinary tails.
    window: tuple[float, float, float] = (4.3, 0.113, 1.75)
    # It is placed so many times, and each may widen the null by at most this factor: a flat centre implies any width.
    window_steps: int = 2
    most_widening: float = 1.5
    # If the shape is to be learned, one that passes for Gaussian may have a kurtosis of so many standard errors.
    unseen_kurtosis: float = 2.0
    # A pile within so many standard deviations of the null's mean counts in the null's share.
    null_pile: float = 2.0
    # From this chance outwards, a learned shape's tail falls no faster than a power of the distance.
    power_tail: float = 0.02

    # An interval allows for skewed noise while a lone shape scores within this of the best: odds of one to 400.
    rival_score: float = 12.0
    # Under a learned shape, shifts up to so many standard deviations may go unseen.
    unseen_shift: float = 0.75


@dataclass
class Flags:
    # Beyond the values, a tail is exponential. Its slope leans on this many standard deviations for each factor of e,
    # which is between the Gaussian's and Laplace's, as on so many values, but on no more than this share of them.
    prior_slope: float = 0.6
    prior_values: tuple[float, float] = (6.0, 0.5)
    # So many values that were set aside must lie as far out as a lone one. More may be nearer, by their count squared.
    few_aside: float = 2.5
    # Where no rate is asked for, a value is an outlier by this chance on its side.
    clear_chance: float = 0.0005


one_feature = OneFeature()
flags = Flags()
mixtures = Mixtures()
regressions = Regressions()
pooling = Pooling()
discoveries = Discoveries()
many_columns = ManyColumns()
