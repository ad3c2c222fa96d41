"""The five properties of docs/method.md, on samples that Hypothesis chooses."""

import numpy as np
import pytest
from helpers import huber, rms, shifted, standard
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import meanshift_fast as msf

pytestmark = pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
laws = st.sampled_from(
    [stats.norm(), stats.t(5), stats.laplace(), stats.uniform(), stats.gamma(3), stats.lognorm(0.4), stats.poisson(4)]
)
seeds = st.integers(0, 10_000)


@given(laws, laws, st.integers(60, 3000), st.floats(0.02, 0.4), st.floats(0, 3), st.floats(2, 200), seeds)
def test_what_lies_beyond_a_gap_goes_whatever_its_shape(law, other, n, share, width, exponent, seed):
    rest = standard(law, n, seed)
    group = 10**exponent + width * standard(other, round(share * n), seed + 1)
    fit, alone = msf.robust_location(np.r_[rest, group]), msf.robust_location(rest)
    assert fit.inlier_proba(group).max() < 1e-6 and abs(fit.mean - alone.mean) < 1.5 * alone.stderr


@given(st.floats(0.1, 0.35), st.floats(2.5, 4), st.sampled_from([-1, 1]), seeds)
def test_what_joins_the_majority_goes_as_far_as_a_copy_explains_it(share, shift, side, seed):
    fit = msf.robust_location(shifted(standard(stats.norm(), 20_000, seed), share, side * shift))
    assert abs(fit.mean) < 0.06 and fit.contamination == pytest.approx(share, abs=0.025)


@given(laws | st.sampled_from([stats.expon(), stats.lognorm(1), stats.beta(2, 6)]), st.integers(500, 20_000), seeds)
def test_all_else_stays_and_the_answer_is_hubers_mean_of_it(law, n, seed):
    x = standard(law, n, seed)
    fit = msf.robust_location(x)
    spread_over_levels = 0.05 if law.dist.name == "poisson" else 0
    assert abs(fit.mean - huber(x)) < 0.01 + spread_over_levels + fit.stderr and fit.contamination < 0.05


@given(laws.filter(lambda law: law.dist.name != "poisson"), st.integers(5, 300), st.floats(0.1, 0.35), seeds)
def test_the_answer_moves_by_degrees_as_a_group_leaves(law, n, share, seed):
    shifts = np.linspace(0, 12, 2401)
    paths = standard(law, n, seed)[:, None] + np.outer(np.arange(n) < share * n, shifts)
    fit = msf.robust_location(paths)
    steps = np.abs(np.diff(fit.mean)) / np.maximum(fit.stderr[1:], fit.stderr[:-1])
    assert np.quantile(steps, 0.99) < 0.25 and steps.max() < 1.5  # a curve's fit may pass to another optimum


@given(laws, st.sampled_from([40, 150, 1000]), st.sampled_from([0, 3, 5, 10]), seeds)
def test_stderr_is_how_much_the_answer_varies(law, n, shift, seed):
    fit = msf.robust_location(shifted(standard(law, (n, 200), seed), 0.2, np.full(200, shift)))
    assert 1 / 6 < fit.mean.std() / rms(fit.stderr) < 1.4


@pytest.mark.parametrize("n", [3, 4, 5, 8, 15, 30])
def test_stderr_covers_with_a_handful_of_values(n):
    fit = msf.robust_location(standard(stats.norm(), (n, 5000)))
    assert np.mean(np.abs(fit.mean) < 1.96 * fit.stderr) > 0.9


def test_no_count_of_values_is_special():
    x = standard(stats.norm(), (70, 1000)) + 4 * (np.random.default_rng(1).random((70, 1000)) < 0.25)
    steps = np.array([rms(step) for step in np.diff([msf.robust_location(x[:n]).mean for n in range(8, 70)], axis=0)])
    assert (2 * steps[1:-1] / (steps[:-2] + steps[2:])).max() < 1.5


@given(st.integers(100, 3000), seeds)
def test_a_stated_side_removes_a_smooth_tail_and_mirrors(n, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, 30)) + (rng.random((n, 30)) < 0.3) * 5 * rng.pareto(2.5, (n, 30))
    above = msf.robust_location(x, side="above").mean
    assert (
        rms(above) < 1.05 * rms(np.median(x, axis=0)) and rms(above + msf.robust_location(-x, side="below").mean) < 0.01
    )


@pytest.mark.parametrize("n", [10, 50, 100, 1000])
def test_clean_gaussian_stacks_raise_no_warning(n):
    assert msf.robust_location(standard(stats.norm(), (n, 500_000 // n))).model_ok.all()
