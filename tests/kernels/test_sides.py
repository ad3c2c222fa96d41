"""The rows of one side of a division, in every build that this CPU can run, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from meanshift_fast._native.sides import Side


def close(actual, desired):
    assert_allclose(actual, desired, rtol=1e-11, atol=1e-11)


def squared_lengths(u):
    return (u**2).sum(axis=1)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("n", "d"), [(6, 2), (37, 1), (500, 9)])
def test_a_side_is_trimmed_flattened_and_bounded(n, d, order):
    rng = np.random.default_rng(n)
    table, rows, along = rng.standard_t(2, (2 * n, d)) + 3, rng.permutation(2 * n)[:n], rng.standard_normal(n)
    side, u = Side(np.asarray(table, order=order), rows, along), table[rows]

    centre = u.mean(axis=0)
    for steps in range(3):
        close(side.trimmed_mean(2, steps), centre)
        lengths = squared_lengths(u - centre)
        centre = u[lengths <= 2 * np.sort(lengths)[n // 2]].mean(axis=0)

    direction = np.ones(d) / np.sqrt(d)
    u = (u - centre) @ (np.eye(d) - np.outer(direction, direction))
    close(side.flatten(centre, direction), np.sort(squared_lengths(u)))

    for unit in 0, 0.7:
        whole = np.column_stack([u, unit * along])
        ordered = np.sort(lengths := squared_lengths(whole))
        kept = lengths <= max(3 * ordered[n // 2], ordered[5])
        y = whole[kept] / np.sqrt(4 + lengths[kept, None])
        y -= y.mean(axis=0)
        found, count, found_lengths = side.bounded(unit, 3, 6, 4)
        assert count == kept.sum()
        close(found[:, :n][:, kept], y.T)
        close(found @ found.T, y.T @ y)
        close(found_lengths, squared_lengths(found.T))


def test_shapes_that_do_not_fit_are_refused():
    u, rows = np.ones((4, 2)), np.arange(3)
    for call in (
        lambda: Side(u, rows, np.ones(4)),
        lambda: Side(u, rows + 2, np.ones(3)),
        lambda: Side(u, rows, np.ones(3)).flatten(np.ones(2), np.ones(3)),
        lambda: Side(u, rows, np.ones(3)).bounded(1, 3, 4, 1),
    ):
        with pytest.raises(ValueError, match="not fit"):
            call()
