"""The noise shapes and the far cut against their mathematics."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from meanshift_fast._model import diagnostics, tails
from meanshift_fast._model.shapes import FAMILIES, tabulate

BY_NAME = {family.name: family for family in FAMILIES}
U = np.linspace(-6, 6, 49)


@pytest.mark.parametrize(
    ("name", "strength", "lean", "law"),
    [
        ("gaussian", 0, 0, stats.norm()),
        ("peaked", 1, 0, stats.laplace()),
        ("peaked", 0.5, 0, stats.norm()),
        ("flat", 1, 0, stats.uniform()),
        ("gamma", 2, 0, stats.expon()),
        ("gamma", -1, 0, stats.pearson3(-1)),
        ("beta", 0.375**0.5, 1 / 3, stats.beta(2, 4)),
        ("two-piece", 1, 0.6, stats.laplace_asymmetric(0.5)),
    ],
)
def test_a_standardised_family_holds_its_known_members(name, strength, lean, law):
    found = BY_NAME[name].cdf(U, np.array(float(strength)), np.array(float(lean)))
    assert_allclose(found, law.cdf(law.mean() + law.std() * U), atol=1e-9)


def test_the_other_families_hold_theirs():
    assert_allclose(BY_NAME["student"].cdf(U, np.array(0.25), 0), stats.t(4).cdf(U))
    law = stats.lognorm(0.5)
    assert_allclose(BY_NAME["lognormal"].cdf(U, np.array(0.5), 0), law.cdf(law.mean() + 0.5 * U), atol=1e-5)
    law = stats.johnsonsu(-np.arctanh(0.6) / 0.5, 1 / 0.5, scale=0.8)
    assert_allclose(BY_NAME["johnson"].cdf(U, np.array(0.5), np.array(0.6)), law.cdf(law.mean() + 0.5 * U), atol=1e-5)


@pytest.mark.parametrize("family", FAMILIES, ids=BY_NAME)
def test_tables_are_distribution_functions(family):
    table = tabulate(family)
    assert (np.diff(table) >= 0).all() and table[..., 0].max() < 1e-4 and table[..., -1].min() > 1 - 1e-4


@pytest.mark.parametrize("dof", [1, 7])
def test_far_is_a_quantile_of_chi_square_or_f(dof):
    chance = tails.FAR_PROBABILITY / 500
    assert tails.far_distance(dof, 500) == pytest.approx(stats.chi2(dof).isf(chance))
    assert tails.far_distance(dof, 500, 9) == pytest.approx(dof * stats.f(dof, 9).isf(chance))
    hotelling = dof * 31 / (30 - dof) * stats.f(dof, 30 - dof).isf(chance)
    assert tails.far_from_fitted(dof, 500, 30) == pytest.approx(hotelling)


@pytest.mark.parametrize("tail_dof", [4, 10, 1e6])
def test_a_sample_gives_its_own_far_cut_whatever_lies_beyond(tail_dof):
    lengths = 7 * 5 * stats.f(5, tail_dof).rvs(20_000, random_state=0)
    spoilt = np.r_[lengths, np.full(12_000, 1e9)]
    right = 7 * tails.far_distance(5, 1000, tail_dof)
    assert 0.7 < tails.far_for_sample(lengths, 5, 1000) / right < 1.8
    assert tails.far_for_sample(spoilt, 5, 1000) == pytest.approx(tails.far_for_sample(lengths, 5, 1000), rel=0.1)


def test_every_diagnostic_makes_a_sentence_and_only_doubts_make_the_warning():
    seen = tuple(diagnostics.Diagnostic(code, 0.25, 0.5) for code in diagnostics._DOUBTS | diagnostics._NOTES)
    text = diagnostics.warning_text(seen, "nothing")
    assert all("{" not in each.sentence and (str(each) in text) == each.is_doubt for each in seen)
    assert text.endswith("; returned nothing")
