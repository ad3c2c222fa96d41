import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import quiet_fit

import meanshift_fast as msf
from meanshift_fast.datasets import make_contaminated


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def area(line):
    x, y = line.get_data()
    return y.sum() * (x[1] - x[0])


def steps(axes, label):
    """The heights of the histogram with this label, and its edges."""
    return next(patch.get_data()[:2] for patch in axes.patches if patch.get_label() == label)


def share(axes, label):
    heights, edges = steps(axes, label)
    return heights @ np.diff(edges)


@pytest.mark.parametrize("options", [{}, {"cov": 1.0}, {"cov": 1.0, "method": "spectral"}], ids=str)
@pytest.mark.parametrize(("shape", "shift"), [((3000, 1), 4.0), ((3000, 6), 4.0), ((3000, 6), 1e3), ((100, 200), 12.0)])
def test_the_majoritys_curve_has_the_majoritys_area(shape, shift, options):
    X = make_contaminated(*shape, shift=shift).X
    fit = quiet_fit(X, **options)
    figure = fit.plot(X)
    figure.canvas.draw()
    assert share(figure.axes[1], "inliers") == pytest.approx(1 - fit.contamination, abs=0.03 + 5 / len(X))


def test_a_fit_without_spread_can_be_drawn():
    X = np.ones((10, 2))
    assert len(quiet_fit(X).plot(X).axes) == 2


def test_the_null_is_drawn_for_each_column():
    Z = make_contaminated(3000, 4, shift=8.0).X
    null = msf.empirical_null(Z)
    assert [area(axes.lines[0]) for axes in null.plot(Z).axes] == pytest.approx(null.null_fraction, abs=0.01)


@pytest.mark.parametrize("d", [1, 4])
def test_the_fitted_shape_is_drawn(d):
    X = np.random.default_rng(0).gamma(2, size=(20_000, d))
    X[:4000, 0] += 12
    axes = quiet_fit(X).plot(X).axes[1]
    inliers, edges = steps(axes, "inliers")
    assert edges[inliers.argmax()] == pytest.approx(-(0.5**0.5), abs=0.3)
    assert (share(axes, "inliers"), share(axes, "shifted")) == pytest.approx((0.8, 0.2), abs=0.02)


def test_fits_with_errors_are_drawn_standardised():
    errors = np.random.default_rng(1).lognormal(0, 0.7, 3000)
    X = make_contaminated(3000, 2, contamination=0).X * errors[:, None]
    assert share(msf.robust_mean(X, errors=errors).plot(X, errors=errors).axes[1], "inliers") == pytest.approx(
        1, abs=0.02
    )
    null = msf.empirical_null(X[:, 0], errors=errors)
    assert area(null.plot(X[:, 0], errors=errors).axes[0].lines[0]) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("shift", [4.0, 30.0, 1e6])
def test_the_spectrum_shows_a_group_however_far(shift):
    (spectrum,) = msf.robust_mean(make_contaminated(3000, 6, shift=shift).X).rounds
    assert spectrum.eigenvalues[0] > 3 * spectrum.threshold > 3 * spectrum.eigenvalues[1]
