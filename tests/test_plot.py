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


@pytest.mark.parametrize("options", [{}, {"cov": 1.0}, {"cov": 1.0, "method": "spectral"}], ids=str)
@pytest.mark.parametrize(("shape", "shift"), [((3000, 1), 4.0), ((3000, 6), 4.0), ((3000, 6), 1e3), ((100, 200), 12.0)])
def test_the_majoritys_curve_has_the_majoritys_area(shape, shift, options):
    X = make_contaminated(*shape, shift=shift).X
    fit = quiet_fit(X, **options)
    figure = fit.plot(X)
    figure.canvas.draw()
    assert area(figure.axes[1].lines[0]) == pytest.approx(1 - fit.contamination, abs=0.03)


def test_a_fit_without_spread_can_be_drawn():
    X = np.ones((10, 2))
    assert len(quiet_fit(X).plot(X).axes) == 2


def test_the_null_is_drawn_for_each_column():
    Z = make_contaminated(3000, 4, shift=8.0).X
    null = msf.empirical_null(Z)
    assert [area(axes.lines[0]) for axes in null.plot(Z).axes] == pytest.approx(null.null_fraction, abs=0.01)
