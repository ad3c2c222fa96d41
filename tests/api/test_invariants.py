import numpy as np
from helpers import quiet_fit
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose

import meanshift_fast as msf
from meanshift_fast.datasets import make_contaminated

samples = st.builds(
    make_contaminated,
    st.integers(400, 3000),
    st.integers(1, 5),
    contamination=st.sampled_from([0, 0.1, 0.35]),
    adversary=st.sampled_from(["point", "near_and_far"]),
    shift=st.floats(5, 1000),
    rng=st.integers(0, 1000),
).map(lambda sample: sample.X)
known = st.booleans()


@given(samples, known, st.floats(-1e6, 1e6), st.floats(-60, 60), st.integers(0, 99))
def test_the_fit_follows_origin_and_units(X, known, origin, exponent, seed):
    units = 10 ** (exponent + np.random.default_rng(seed).uniform(-3, 3, X.shape[1]))
    before = quiet_fit(X, cov=1.0 if known else None)
    after = quiet_fit((X + origin) * units, cov=units**2 if known else None)
    assert_allclose(after.mean / units - origin, before.mean, atol=1e-4)
    assert_allclose(after.cov / np.outer(units, units), before.cov, atol=1e-3)
    assert_allclose(after.stderr / units, before.stderr, rtol=0.05)


@given(samples, known, st.integers(0, 99))
def test_row_order_matters_far_less_than_the_noise(X, known, seed):
    before, after = (quiet_fit(Y, cov=1.0 if known else None) for Y in (X, np.random.default_rng(seed).permutation(X)))
    assert (np.abs(after.mean - before.mean) < 0.1 * before.stderr).all()


@given(samples, st.floats(-1e3, 1e3), st.floats(0.01, 100))
def test_the_interval_follows_origin_and_units_and_ignores_order(X, origin, unit):
    before = msf.mean_interval(X[:, 0], cov=1.0, confidence_level=0.9999)
    after = msf.mean_interval(X[::-1, 0] * unit + origin, cov=unit**2, confidence_level=0.9999)
    assert_allclose((np.array([after.low, after.high]) - origin) / unit, [before.low, before.high], atol=1e-6)


@given(samples, st.integers(0, 99))
def test_the_moment_turns_with_the_rows(X, seed):
    turn = np.linalg.qr(np.random.default_rng(seed).standard_normal((X.shape[1],) * 2))[0]
    expected = turn.T @ msf.reweighted_moment(X, beta=2.0) @ turn
    assert_allclose(msf.reweighted_moment(X[::-1] @ turn, beta=2.0), expected, atol=1e-10)


@given(
    arrays.arrays(float, arrays.array_shapes(min_dims=2, max_dims=2, max_side=25), elements=st.floats(-1e9, 1e9)), known
)
def test_any_table_gives_a_finite_answer_and_probabilities(X, known):
    fit = quiet_fit(X, cov=1.0 if known else None)
    proba = fit.inlier_proba(X)
    assert np.isfinite(fit.mean).all() and ((proba >= 0) & (proba <= 1)).all()
