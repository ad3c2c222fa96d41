"""The fit to one feature, on noise of many shapes."""

import warnings

import numpy as np
import pytest
from helpers import codes, gaussian, huber, quiet_fit, rms, shifted, standard
from scipy import stats

import meanshift_fast as msf

LAWS = {
    "student": stats.t(4),
    "laplace": stats.laplace(),
    "logistic": stats.logistic(),
    "uniform": stats.uniform(),
    "triangular": stats.triang(0.5),
    "exponential": stats.expon(),
    "slight skew": stats.gamma(100),
    "gumbel": stats.gumbel_l(),
    "rayleigh": stats.rayleigh(),
    "lognormal": stats.lognorm(0.25),
    "counts": stats.poisson(6.3),
    "rare counts": stats.poisson(0.4),
    "overdispersed counts": stats.nbinom(5, 0.3),
}
each_law = pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)


@each_law
@pytest.mark.parametrize("cov", [None, 1.0])
def test_clean_values_keep_their_mean_and_a_right_cov(law, cov):
    fit = quiet_fit(standard(law, 100_000), cov=cov, target="mean")
    assert fit.model_ok
    assert abs(fit.mean[0]) < 3 / 100_000**0.5 and fit.contamination < 0.002
    assert fit.cov_source == ("given" if cov else "estimated") and fit.cov[0, 0] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("name", [name for name in LAWS if name != "rare counts"])
@pytest.mark.parametrize(("share", "shift"), [(0.3, 3), (0.1, -4), (0.45, 20)])
def test_shifted_copies_are_removed_or_stderr_covers_them(name, share, shift):
    """Flat noise and its near copy tile like one flat shape, so triangular noise keeps it in a third of the draws."""
    clean = standard(LAWS[name], (10_000, 40))
    x = shifted(clean, share, np.full(40, shift))
    with warnings.catch_warnings(action="ignore", category=msf.ModelWarning):
        fit = msf.robust_location(x)
        errors = np.abs(fit.mean - msf.robust_location(clean).mean)
    assert np.median(errors) < 0.04
    assert np.median(fit.contamination) == pytest.approx(share, abs=0.02)
    assert np.mean(errors < 0.1) >= (0.55 if (name, shift) == ("triangular", 3) else 0.9)
    assert np.mean(errors < np.maximum(0.1, 3 * fit.stderr)) >= 0.75


def test_clean_gaussian_values_give_exactly_their_mean():
    x = gaussian(5000)
    fit = msf.robust_mean(x, target="mean")
    assert (fit.mean[0], fit.cov[0, 0]) == pytest.approx((x.mean(), x.var(ddof=1)), abs=1e-13)
    assert (fit.noise, fit.contamination, fit.diagnostics) == ("gaussian", 0, ())


def test_flat_noise_is_not_two_groups():
    assert max(abs(quiet_fit(standard(stats.uniform(), 1000, seed)).mean[0]) for seed in range(60)) < 0.12


@pytest.mark.parametrize(
    "law", [stats.skewnorm(3), stats.fisk(6), stats.weibull_min(1.5)], ids=lambda law: law.dist.name
)
def test_a_shape_outside_every_family_is_not_patched_by_a_copy(law):
    assert max(abs(quiet_fit(standard(law, 200_000, seed), target="mean").mean[0]) for seed in range(3)) < 0.02


def test_with_symmetric_heavy_tails_the_centre_beats_the_mean():
    x = np.random.default_rng(0).standard_t(2.5, (400, 200))
    with pytest.warns(msf.ModelWarning):
        assert rms(msf.robust_location(x).mean) < 0.7 * rms(x.mean(axis=0))


def test_where_shifts_and_skew_look_alike_the_answer_is_no_worse_than_the_median():
    samples = [shifted(gaussian(300, seed), 0.3, 2.5) for seed in range(60)]
    fits, medians = [quiet_fit(x) for x in samples], [np.median(x) for x in samples]
    errors = np.array([fit.mean[0] for fit in fits])
    assert rms(errors) < rms(medians)
    assert np.mean([not fit.model_ok or abs(fit.mean[0]) < 3 * fit.stderr[0] for fit in fits]) > 0.6


def test_scattered_rays_are_not_the_tail_of_an_extreme_shape():
    x = shifted(gaussian((60, 300)), 0.25, 3 + np.random.default_rng(1).exponential(10, (15, 300)))
    assert rms(msf.robust_location(x).mean) < 0.27


def test_vouching_for_the_gaussian_or_giving_cov_resolves_nearer_shifts():
    samples = [shifted(gaussian(100_000, seed), 0.3, 1.3) for seed in range(6)]
    auto, vouched, given = (
        rms([quiet_fit(x, **options).mean[0] for x in samples]) for options in ({}, {"noise": "gaussian"}, {"cov": 1})
    )
    assert given < 0.03 and vouched < 0.1 and 2 * vouched < auto < 0.4


def test_the_gaussian_is_checked_even_when_vouched_for():
    with pytest.warns(msf.ModelWarning, match="not Gaussian"):
        fit = msf.robust_mean(standard(stats.expon(), 5000), noise="gaussian", target="mean")
    assert abs(fit.mean[0]) < 0.07 and codes(fit) == ["not_gaussian"]


@pytest.mark.parametrize("n", [100, 100_000])
def test_a_majority_of_one_percent_is_counted(n):
    fit = msf.robust_mean(shifted(gaussian(n), 0.49, 50))
    assert abs(fit.mean[0]) < 0.3 and fit.contamination == pytest.approx(0.49, abs=1e-3)


def test_contamination_is_never_over_one_half_without_a_warning():
    with pytest.warns(msf.ModelWarning, match="majority"):
        fit = msf.robust_mean(gaussian(3000) + 9 * (np.arange(3000) % 3))
    assert fit.mean[0] == pytest.approx(9, abs=0.3)


def test_when_nothing_fits_the_answer_is_central():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(20_000) * rng.choice([0.2, 1, 5], 20_000) + 0.3 * np.sin(9 * gaussian(20_000))
    x = np.sign(x) * np.floor(np.abs(x) * 2) ** 1.5 + rng.uniform(0, 0.3, 20_000)
    with pytest.warns(msf.ModelWarning, match="majority"):
        fit = msf.robust_mean(x)
    assert fit.mean[0] == pytest.approx(np.median(x), abs=0.05) and fit.cov[0, 0] < x.var() / 4


def test_a_slightly_wider_cloud_round_the_majority_is_its_tail():
    rng = np.random.default_rng(0)
    assert msf.robust_mean(rng.standard_normal(200_000) * rng.choice([1, 1, 1, 2.2], 200_000)).contamination < 0.01


def test_a_tight_remote_group_does_not_narrow_the_majority():
    x = gaussian(5000)
    x[:1000] = 6 + 0.1 * x[:1000]
    fit = msf.robust_mean(x)
    assert fit.cov[0, 0] == pytest.approx(1, abs=0.06) and fit.contamination == pytest.approx(0.2, abs=0.005)


@pytest.mark.parametrize("cov", [None, 0.36, 0.36 + 1 / 12])
def test_coarse_rounding_with_the_variance_before_or_after_it(cov):
    fit = msf.robust_mean(np.round(100.3 + 0.6 * gaussian(40_000)), cov=cov)
    assert fit.mean[0] == pytest.approx(100.3, abs=0.01) and 0.002 < fit.stderr[0] < 0.009


def test_a_cov_wrong_by_two_percent_is_kept_and_one_wrong_by_twenty_is_not():
    x = gaussian(1_000_000)
    assert abs(msf.robust_mean(x, cov=0.98).mean[0]) < 0.003
    with pytest.warns(msf.ModelWarning, match="contradict cov"):
        assert abs(msf.robust_mean(x, cov=0.8).mean[0]) < 0.003


@pytest.mark.parametrize("law", [stats.norm(), stats.t(4), stats.gamma(4)], ids=lambda law: law.dist.name)
def test_standard_errors_cover(law):
    x = shifted(standard(law, (1500, 300)), 0.2, np.full(300, 4.0))
    with pytest.warns(msf.ModelWarning):
        fit = msf.robust_location(np.c_[x, np.arange(1500) % 2 * 50 + gaussian(1500)])
    assert 0.9 < np.mean((np.abs(fit.mean - huber(standard(law, 10**6, 1))) < 1.96 * fit.stderr)[:-1]) < 0.99


@pytest.mark.parametrize(("x", "right"), [([9, 10, 11, 10.5, 40], 10.2), ([10.1, 9.9, 10, 10.2, 15], 10.05)])
def test_one_wild_value_in_five(x, right):
    fit = msf.robust_mean(x)
    assert fit.mean[0] == pytest.approx(right, abs=0.1) and codes(fit) == ["few_values"]
    assert (fit.inlier_proba(x) < 0.5).tolist() == [False] * 4 + [True]


def test_a_scale_far_from_a_few_values_is_contradicted():
    with pytest.warns(msf.ModelWarning, match="contradict cov"):
        assert msf.robust_mean([90, 100, 110, 105, 400, 95, 99], cov=0.01).mean[0] == pytest.approx(100, abs=1)


def test_scattered_outliers_beside_a_narrow_majority_are_no_whole_number_levels():
    x = np.r_[0.02 * gaussian(1600), np.random.default_rng(1).uniform(0.3, 4, 400)]
    assert msf.robust_location(x).scale == pytest.approx(0.02, rel=0.05)


@pytest.mark.parametrize("shifts", [(4, 8), (3, 8), (4, 10)])
def test_two_copies_on_one_side_both_go(shifts):
    x = gaussian((5000, 100))
    x[:1500] += np.random.default_rng(1).choice(shifts, (1500, 100))
    assert np.abs(msf.robust_location(x).mean).max() < 0.15


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
@pytest.mark.parametrize(("shifts", "most"), [(stats.pareto(1, scale=3), 0.4), (stats.norm(4, 4), 0.1)])
def test_a_cloud_goes_whether_its_tail_is_long_or_it_spills_to_the_other_side(shifts, most):
    x = np.random.default_rng(0).standard_normal((30_000, 20))
    x[:9000] += shifts.rvs((9000, 20), random_state=1)
    assert np.abs(msf.robust_location(x).mean).mean() < most * np.median(x)


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
@pytest.mark.parametrize("shifts", [[300], [300, 600], [-30, 40]])
def test_a_bare_majority_is_found_though_it_is_none_in_the_sample(shifts):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((20_000, 100))
    x[:9750] += rng.choice(shifts, (9750, 100))
    assert np.abs(msf.robust_location(rng.permuted(x, axis=0)).mean).max() < 0.05
