"""Small cases that the rules exist for. Each returns a loss, which is lower for a better answer."""

import numpy as np
from helpers import error, gaussian, gaussian_with, quiet_fit, rms, shifted, standard, with_a_tight_group
from scipy import stats

import meanshift_fast as msf
from meanshift_fast.datasets import make_contaminated


def rng(seed=0):
    return np.random.default_rng(seed)


def copies(law, n, share, shift, count=200, **options):
    return msf.robust_location(shifted(standard(law, (n, count)), share, np.full(count, shift)), **options)


def uncovered(fit):
    return np.mean(np.abs(fit.mean - np.median(fit.mean)) > 1.96 * fit.stderr) + 0.02


def lost(x, **options):
    return msf.robust_location(x, **options).contamination.mean() + 1e-3


def warned(x):
    return np.mean(~msf.robust_location(x).model_ok) + 1e-3


def levels(n=300, count=100):
    return rng().choice(5, (n, count), p=[0.1, 0.1, 0.55, 0.15, 0.1]).astype(float)


def with_errors(n, count):
    errors = rng().lognormal(0, 1, (n, count))
    return rms(msf.robust_location(shifted(errors * gaussian((n, count), 1), 0.3, np.full(count, 4.0)), errors=errors))


def clumps(seed, n=600, d=30):
    return 0.5 * gaussian((n, d), seed) + gaussian((10, d), seed + 1)[rng(seed).integers(10, size=n)]


def tables(make, count=4, **options):
    """The mean error over tables whose inliers have mean zero."""
    return np.mean([error(quiet_fit(make(seed), **options)) for seed in range(count)])


def tables_lost(make, count=4, **options):
    return np.mean([quiet_fit(make(seed), **options).contamination for seed in range(count)]) + 1e-3


def simulated(*shape, **options):
    return lambda seed: make_contaminated(*shape, rng=seed, **options).X


def by_law(law, n, d, count=3, **options):
    return tables(lambda seed: gaussian_with(law, n, d, seed), count, **options)


def errors_over_stderr(make, count, **options):
    fits = [quiet_fit(make(seed), **options) for seed in range(count)]
    return np.mean([error(fit) / np.linalg.norm(fit.stderr) for fit in fits])


def gappy(X):
    return np.where(rng(9).random(X.shape) < 0.25, np.nan, X)


def line_error(n, shift, leverage=0, p=3, count=20):
    X, out = gaussian((n, p)), np.arange(n) < 0.28 * n
    X[out, 0] += leverage
    fit = msf.robust_regression(X, gaussian((n, count), 1) + shift * out[:, None])
    return rms(np.c_[fit.intercept, fit.coef])


def pooled(deviations):
    x = deviations * shifted(gaussian((12, 2000)), 0.25, 4.0 * (np.arange(2000) % 5 == 0)) + np.arange(2000)
    return rms((msf.robust_location(x, scale="pooled").mean - np.arange(2000)) / deviations)


def copies_by(shifts, n, share, count=50, **options):
    x, m = gaussian((n, count)), round(share * n)
    x[:m] += shifts.rvs((m, count), random_state=1)
    return msf.robust_location(x, **options)


def two_groups(n, count, first, second, share=0.15):
    x, m = gaussian((n, count)), round(share * n)
    x[:m] += first
    x[m : 2 * m] += second
    return x


def near_copy_with_errors(n, count):
    errors = rng().lognormal(0, 0.3, (n, count))
    return rms(msf.robust_location(shifted(errors * gaussian((n, count), 1), 0.3, np.full(count, 2.5)), errors=errors))


def discovered(z, **options):
    return (msf.empirical_null(z, **options).qvalues(z) <= 0.1).sum() + 1


def wild_cell(seed):
    X = gaussian((30, 1000), seed)
    X[0, 0] = 1e6
    return X


def hidden_leverage():
    """A group that is inside each predictor's range, but off their correlation."""
    X = gaussian((300, 1)) + 0.1 * gaussian((300, 2), 1)
    X[:45] = [0.6, -0.6]
    return slope_error(X, gaussian((300, 20), 2) + 30 * (np.arange(300) < 45)[:, None])


def wide_leverage():
    X = gaussian((1500, 30))
    out = np.arange(1500) < 400
    X[out, 0] += 10
    return slope_error(X, 3 * X[:, 0] + gaussian(1500, 1) - 30 * out, 3 * (np.arange(30) == 0))


def steep_leverage():
    x = gaussian(100) + 5 * (np.arange(100) < 30)
    return slope_error(x, gaussian((100, 200), 1) + 8 * (np.arange(100) < 30)[:, None])


def slope_error(X, Y, truth=0):
    return rms(msf.robust_regression(X, Y).coef - truth)


def slopes_uncovered(X, Y, truth=0):
    fit = msf.robust_regression(X, Y)
    return np.mean(np.abs(fit.coef - truth) > 3 * fit.stderr) + 1e-3


def rows_lost(X, Y):
    return np.mean(msf.robust_regression(X, Y).contamination) + 1e-3


def lines_in_doubt(X, Y):
    return np.mean(~msf.robust_regression(X, Y).model_ok)


def wrong_unit():
    x = gaussian(100) + 5
    return slope_error(x * np.where(np.arange(100) < 8, 1000, 1), 0.2 * x[:, None] + gaussian((100, 50), 1), 0.2)


def far_dose():
    dose = np.repeat([0, 1, 2, 5, 1000], 4)
    return slope_error(dose, 2 * dose[:, None] + gaussian((20, 20)), 2)


def rare_noisy_level():
    rare = np.arange(200) < 5
    return slopes_uncovered(rare, gaussian((200, 300)) * (1 + 2 * rare)[:, None])


def split_level():
    level = np.arange(500) % 5
    Y = gaussian((500, 20)) + 20 * ((level == 0) & (np.arange(500) < 240))[:, None]
    return 1.01 - lines_in_doubt(level[:, None] == np.arange(1, 5), Y)


def bent_line():
    x = np.linspace(0, 1, 200)
    return 1.01 - lines_in_doubt(x, (x * (x < 0.93))[:, None] + 0.01 * gaussian((200, 20)))


def few_shifted_responses():
    return 0.01 + lines_in_doubt(gaussian(20), gaussian((20, 200), 1) + 30 * (rng().random((20, 200)) < 0.1))


def outvoted_levels():
    level = np.arange(500) % 10
    X = np.c_[gaussian(500), level[:, None] == np.arange(1, 10)]
    out = (np.arange(500) < 200)[:, None] & (rng().random((10, 20)) < 0.5)[level]
    return slope_error(X, gaussian((500, 20), 1) * np.where(out, 0.01, 1) + 30 * out)


def missed_level():
    X = np.c_[gaussian(100_000), np.arange(100_000) < 3]
    fit = msf.robust_regression(X, 50 * X[:, 1] + gaussian(100_000, 1))
    return np.nan_to_num(abs(fit.coef[1] - 50), nan=50)


def floored(floor):
    x = gaussian(600)
    Y = np.maximum(0.7 * x[:, None] + gaussian((600, 20), 1), floor)
    return slope_error(x, Y, np.polyfit(x, Y, 1)[0][:, None])


def idle_hours():
    x = gaussian(700)
    Y = (gaussian((700, 20), 1) < 0.1 + 0.5 * x[:, None]) * (3 + gaussian((700, 20), 2))
    return slope_error(x, Y, np.polyfit(x, Y, 1)[0][:, None])


def noisy_group(ratio=50):
    noisy = np.arange(600) < 200
    return noisy, gaussian((600, 50)) * np.where(noisy, ratio, 1)[:, None]


def false_share(law, n, count=30):
    z = standard(law, (n, count))
    z[: n // 8] += rng(1).normal(0, 3, (n // 8, count))
    found = msf.empirical_null(z).qvalues(z) <= 0.1
    return found[n // 8 :].sum() / found.sum()


def smeared(x, share, shifts):
    return shifted(x, share, shifts.rvs((round(share * len(x)), x.shape[1]), random_state=1))


def stretched(x):
    return x + 0.5 * np.maximum(x - np.quantile(x, 0.6), 0)


def lumps(seed):
    return 1.2 * gaussian((6, 7), seed)[rng(seed).integers(6, size=2000)] + gaussian((2000, 7), seed + 50)


def one_cell(seed):
    X = gaussian((3000, 10), seed) + 6 * (np.arange(3000) < 600)[:, None]
    return np.where(np.arange(10) == rng(seed).integers(10, size=(3000, 1)), X, np.nan)


def uneven_weights():
    x, weights = gaussian((300, 300)), rng(3).lognormal(0, 3, 300)
    return rms(msf.robust_location(x, weights=weights, target="mean").mean - np.average(x, 0, weights))


def light_rare_level():
    level = np.arange(2000) < 6
    fit = msf.robust_regression(level, gaussian(2000), weights=np.where(level, 0.001, 1))
    return 1 + np.isnan(fit.coef[0])


def from_own_fits(x, window):
    own = msf.robust_location(np.lib.stride_tricks.sliding_window_view(x, window), 1)
    return rms(msf.rolling_location(x, window).mean[window - 1 :] - own.mean) + 1e-9


def beside_lumps(lumps, apart, share, width, seed):
    """The rest falls into lumps along the first column, and a group lies 10 deviations along the second."""
    X, m = gaussian((2000, 6), seed), round(share * 2000)
    X[:, 0] += apart * (np.arange(2000) % lumps - (lumps - 1) / 2)
    X[:m] = width * gaussian((m, 6), seed + 50)
    X[:m, 1] += 10
    return X


def false_discoveries(n):
    z = shifted(gaussian((n, 500)), 0.3, np.full(500, 4.0))
    return np.mean(msf.empirical_null(z).qvalues(z)[round(0.3 * n) :] <= 0.1)


def intervals_missed(law, shift):
    samples = (shifted(standard(law, 100_000, seed), 0.3, shift) for seed in range(6))
    return np.mean([not found.low[0] <= 0 <= found.high[0] for found in map(msf.mean_interval, samples)]) + 0.01


CASES = {
    "a near copy of Student's noise": lambda: rms(copies(stats.t(5), 5000, 0.3, 2.0, 40)),
    "a few slightly skewed columns": lambda: tables_lost(lambda s: rng(s).gamma(20, size=(6000, 2))),
    "discoveries among logistic values": lambda: discovered(standard(stats.logistic(), (200, 200)), noise="auto"),
    "false discoveries among fifty": lambda: false_discoveries(50),
    "an interval beside a faint copy of Laplace noise": lambda: intervals_missed(stats.laplace(), 0.3),
    "the widest errors of fifteen rows": lambda: np.quantile(
        msf.robust_regression(gaussian((15, 2)), shifted(gaussian((15, 500), 1), 0.27, np.full(500, 3.5))).stderr, 0.99
    ),
    "scales that share nothing": lambda: pooled(rng().lognormal(0, 2, 2000)),
    "Student's tails in each column": lambda: tables_lost(lambda s: rng(s).standard_t(2, (1000, 5)), 12),
    "a far group beside groups": lambda: tables(lambda s: beside_lumps(4, 6, 0.35, 0.2, s), 3),
    "a far group beside two lumps": lambda: tables(lambda s: beside_lumps(2, 2.2, 0.35, 1, s), 3),
    "warnings on thirty skewed rows": lambda: (
        1.01 - np.mean([quiet_fit(rng(s).lognormal(0, 0.8, (30, 3))).model_ok for s in range(60)])
    ),
    "a cloud with gaps": lambda: tables(
        lambda s: gappy(shifted(gaussian((1000, 6), s), 0.1, 4 * gaussian((100, 6), s + 1) + 3)), 6, nan_policy="omit"
    ),
    "the condition of a thin covariance": lambda: np.linalg.cond(
        quiet_fit(gaussian((40, 3)) @ gaussian((3, 60), 1) + 1e-3 * gaussian((40, 60), 2)).cov
    ),
    "windows of skewed values": lambda: from_own_fits(rng().gamma(2, size=5000), 501),
    "windows on a random walk": lambda: from_own_fits(gaussian(3000).cumsum(), 100),
    "windows across a step in counts": lambda: from_own_fits(
        rng().poisson(3, 5000) + 15.0 * (rng(1).random(5000) < 0.1) + 40 * (np.arange(5000) // 1013 % 2), 501
    ),
    "a shift of many dummies": lambda: np.mean(
        [error(quiet_fit(shifted(rng(s).random((2000, 30)) < 0.3, 0.2, 0.7 * gaussian(30, s))), 0.3) for s in range(3)]
    ),
    "short windows": lambda: from_own_fits(gaussian(1000), 50),
    "windows across a small step": lambda: from_own_fits(gaussian(9000) + 2 * (np.arange(9000) > 4321), 3001),
    "windows across a step": lambda: from_own_fits(gaussian(9000) + 9 * (np.arange(9000) // 1013 % 2), 501),
    "a flat floor": lambda: rms(
        msf.robust_location(smeared(standard(stats.expon(), (3000, 40)), 0.45, stats.uniform(0, 600))).mean
    ),
    "a tail that starts at the centre": lambda: lost(smeared(gaussian((20000, 10)), 0.4, stats.expon(0, 3))),
    "a stretched tail": lambda: lost(stretched(standard(stats.nct(4, 2), (2000, 60)))),
    "a smear of nearly half": lambda: rms(
        msf.robust_location(smeared(standard(stats.expon(), (1000, 40)), 0.45, stats.loguniform(1, 300))).mean
    ),
    "no warning on two overlapping halves": lambda: 1.01 - warned(shifted(gaussian((3000, 30)), 0.5, np.full(30, 5.0))),
    "a smear in a table": lambda: tables(
        lambda s: shifted(standard(stats.expon(), (2000, 4), s), 0.3, rng(s).uniform(0, 100, (600, 1)) * [1, 1, 0, 1]),
        6,
    ),
    "a very skewed column": lambda: tables(lambda s: np.c_[rng(s).gamma(0.1, size=2000), gaussian((2000, 2), s) / 1e3]),
    "groups that overlap": lambda: tables_lost(lumps, 12),
    "a copy of flat noise": lambda: tables(simulated(3000, 4, noise="uniform", shift=4.0), 6),
    "rows of one cell": lambda: tables(one_cell, 3, nan_policy="omit"),
    "coverage of eight skewed values": lambda: uncovered(copies(stats.lognorm(1.5), 8, 0, 0, 3000)),
    "two of eight shifted": lambda: rms(copies(stats.norm(), 8, 0.25, 4, 1000)),
    "a sentinel among amounts": lambda: tables(
        lambda s: np.c_[np.r_[np.zeros(750), rng(s).lognormal(0, 1, 50), np.full(200, -9999)], gaussian((1000, 2), s)]
    ),
    "no warning on lost lumps": lambda: (
        0.01 + np.mean([(fit := quiet_fit(lumps(s))).model_ok and fit.contamination > 0.1 for s in range(20)])
    ),
    "no warning on a tight group beside skewed noise": lambda: (
        0.01
        + np.mean(
            [
                quiet_fit(
                    with_a_tight_group(
                        standard(stats.gamma(1.5), (2000, 3), s) @ np.linalg.qr(gaussian((3, 3), s))[0], 0.2, 0.3
                    )
                ).model_ok
                for s in range(12)
            ]
        )
    ),
    "five clean values": lambda: lost(gaussian((5, 2000))),
    "thirty clean values": lambda: lost(gaussian((30, 1000))),
    "coverage of four values": lambda: uncovered(copies(stats.norm(), 4, 0, 0, 2000)),
    "coverage with a near copy": lambda: uncovered(copies(stats.norm(), 100, 0.2, 3.5, 500)),
    "coverage with a long tail": lambda: uncovered(copies(stats.lognorm(1.5), 300, 0, 0, 500)),
    "one wild value in five": lambda: rms(copies(stats.norm(), 5, 0.2, 12, 1000)),
    "a valley in twenty values": lambda: rms(copies(stats.norm(), 20, 0.3, 7, 500)),
    "a near copy with a scale": lambda: rms(copies(stats.norm(), 1000, 0.3, 2, 50, scale=1.0)),
    "a copy in a hundred values": lambda: rms(copies(stats.norm(), 100, 0.25, 4)),
    "a copy of skewed noise": lambda: rms(copies(stats.gamma(4), 3000, 0.3, 3, 50)),
    "flat noise": lambda: lost(standard(stats.uniform(), (60, 500))),
    "a triangle": lambda: lost(standard(stats.triang(0.2), (5000, 40))),
    "the mean of skewed noise": lambda: rms(copies(stats.gamma(3), 10000, 0, 0, 20)),
    "clean values with a stated side": lambda: lost(gaussian((100, 1000)), side="above"),
    "levels": lambda: lost(levels()),
    "a few levels": lambda: lost(levels(15, 1000)),
    "blurred levels": lambda: lost(levels() + 0.003 * gaussian((300, 100))),
    "uneven levels": lambda: lost(np.sqrt(rng().poisson(4, (300, 100)))),
    "padding": lambda: rms(msf.robust_location(np.r_[gaussian((800, 20)), np.full((200, 20), 0.8)])),
    "saturation": lambda: lost(np.minimum(gaussian((1000, 20)), 0.5)),
    "errors": lambda: with_errors(60, 300),
    "a wrong scale": lambda: rms(msf.robust_location(gaussian((300, 100)), scale=0.01)),
    "the scale after a wrong one": lambda: rms(msf.robust_location(gaussian((300, 100)), scale=0.01).scale - 1),
    "warnings on clean values": lambda: warned(gaussian((12, 5000))) + warned(gaussian((100, 1000))),
    "no warning on a long tail": lambda: 1.01 - warned(standard(stats.lognorm(1.5), (3000, 20))),
    "no warning on two halves": lambda: 1.01 - warned(shifted(gaussian((400, 20)), 0.5, np.full(20, 30.0))),
    "clean tables": lambda: tables_lost(lambda seed: gaussian((60, 8), seed), 40),
    "small clean tables": lambda: tables_lost(lambda seed: gaussian((20, 4), seed), 60),
    "wide tables with wild cells": lambda: tables_lost(lambda seed: rng(seed).lognormal(0, 2, (20, 1000)), 6),
    "skewed tables": lambda: tables_lost(lambda seed: standard(stats.gamma(4), (400, 8), seed), 8),
    "a rounded total": lambda: tables_lost(lambda s: (gaussian((200, 2), s) @ [[1, 0, 1], [0, 1, 1]]).round(2)),
    "a table's own groups": lambda: tables_lost(clumps),
    "a copy of those": lambda: (
        np.mean([abs(quiet_fit(shifted(clumps(s), 0.3, 10 * np.eye(30)[0])).contamination - 0.3) for s in range(6)])
        + 0.001
    ),
    "a near group in Laplace noise": lambda: tables(simulated(5000, 6, noise="laplace"), 2),
    "several groups": lambda: tables(simulated(20000, 12, adversary="clusters", shift=4.0), 3),
    "a heavy-tailed cloud": lambda: tables(simulated(10_000, 10, adversary="heavy_tailed"), 2),
    "a tight group": lambda: tables(lambda seed: with_a_tight_group(gaussian((2000, 6), seed), 0.3)),
    "a slightly small cov": lambda: 1 + (quiet_fit(gaussian((50_000, 4)) * 1.04, cov=1.0).cov_source != "given"),
    "near groups that one atom takes in": lambda: tables(
        simulated(1_000_000, 5, adversary="clusters", shift=2.0), 1, cov=1.0
    ),
    "saturated columns": lambda: tables_lost(lambda s: np.tanh(gaussian((600, 30), s) * 2 + np.arange(30) / 4), 3),
    "a column over orders of magnitude": lambda: tables_lost(
        lambda s: np.c_[np.exp(4 * (x := gaussian((600, 4), s))[:, 0]), x[:, 1:]]
    ),
    "false alarms among twelve": lambda: (
        msf.robust_location(gaussian((12, 500))).outliers(gaussian((200, 500), 1)).mean()
    ),
    "three spikes among ten": lambda: (
        1.01 - msf.robust_location(x := shifted(gaussian((10, 300)), 0.3, np.full(300, 20))).outliers(x)[:3].mean()
    ),
    "clean values with uneven weights": uneven_weights,
    "the scale of a crowded sky": lambda: (
        msf.robust_location(6 * rng().pareto(1, 4000) + gaussian(4000), side="above").scale
    ),
    "a light rare level": light_rare_level,
    "a ray with cov": lambda: by_law("ray", 60_000, 4, cov=1.0),
    "a power tail in Gaussian rows": lambda: by_law("power tail", 40_000, 4, noise="gaussian"),
    "a near point in Gaussian rows": lambda: by_law("point", 20_000, 10, 6, noise="gaussian"),
    "many near groups with cov": lambda: tables(simulated(50_000, 12, adversary="clusters", shift=1.8), 3, cov=1.0),
    "cells of Gaussian rows": lambda: by_law("cells", 60_000, 6, 2, noise="gaussian"),
    "a cov that is small in one column": lambda: tables(
        lambda s: gaussian((8000, 5), s) * [1.1, 1, 1, 1, 1], 20, cov=1.0
    ),
    "coverage of a shift of one": lambda: errors_over_stderr(simulated(4000, 10, shift=1.0), 10, cov=1.0),
    "coverage of faint groups": lambda: errors_over_stderr(
        simulated(5000, 20, adversary="clusters", shift=1.6), 8, cov=1.0
    ),
    "coverage of a near point": lambda: errors_over_stderr(simulated(3000, 6, shift=1.6), 10, noise="gaussian"),
    "one skewed column among many": lambda: tables_lost(
        lambda s: np.c_[standard(stats.gamma(9), 20_000, s), gaussian((20_000, 7), s)], 3
    ),
    "a shell that contradicts cov": lambda: (
        1
        + sum(
            quiet_fit(simulated(5000, 20, contamination=0.25, adversary="shell", shift=5.0)(s), cov=1.0).cov_source
            != "given"
            for s in range(6)
        )
    ),
    "shifted cells": lambda: tables(lambda s: gaussian((1000, 40), s) + 6 * (rng(s).random((1000, 40)) < 0.05), 1),
    "dozens of groups": lambda: tables(simulated(10000, 10, adversary="many_clusters"), 3),
    "a weak group with cov": lambda: tables(simulated(10000, 8, shift=1.6), 3, cov=1.0),
    "gaps in a shifted column": lambda: tables(
        lambda s: gappy(shifted(gaussian((2000, 4), s), 0.25, 2.5 * np.ones(4))), nan_policy="omit"
    ),
    "padded rows": lambda: tables(lambda seed: np.r_[gaussian((1500, 4), seed), np.full((400, 4), 0.5)], 2),
    "gaps": lambda: tables(lambda seed: gappy(simulated(500, 8, shift=4.0)(seed)), 12, nan_policy="omit"),
    "a perfect null": lambda: (msf.empirical_null(z := gaussian((100, 200))).qvalues(z) <= 0.1).any(axis=0).mean(),
    "a learned null with no effects": lambda: (
        (msf.empirical_null((z := standard(stats.t(3), (20000, 20))), noise="auto").qvalues(z) <= 0.1).sum() + 1
    ),
    "a swollen null": lambda: rms(msf.empirical_null(shifted(gaussian((20000, 5)), 0.3, np.full(5, 2.5))).mean),
    "bad leverage": lambda: line_error(600, -10, 6, 8),
    "many shifted responses": lambda: line_error(300000, 5, count=2),
    "a frequent middle level": lambda: lost(rng().choice(15, (2000, 20), p=np.where(np.arange(15) == 7, 0.44, 0.04))),
    "many values with errors": lambda: near_copy_with_errors(20000, 20),
    "a tie that a sample gets wrong": lambda: rms(
        msf.robust_location(rng().permuted(two_groups(20000, 20, 300, 600, 0.245), axis=0))
    ),
    "a copy beside a group": lambda: rms(
        msf.robust_location(
            np.r_[shifted(gaussian((2000, 40)), 0.25, np.full(40, 3.0)), rng(1).uniform(7.5, 9, (300, 40))]
        )
    ),
    "a power tail with a scale": lambda: rms(copies_by(stats.pareto(1.2, scale=1.5), 50_000, 0.3, 20, scale=1.0)),
    "a ray in Gaussian values": lambda: rms(copies_by(stats.uniform(2, 6), 5_000, 0.3, 40, noise="gaussian")),
    "a short power tail with a scale": lambda: rms(copies_by(stats.pareto(1.2, scale=1.5), 2_000, 0.3, 40, scale=1.0)),
    "a cloud": lambda: rms(copies_by(stats.norm(4, 2), 2000, 0.3)),
    "copies on both sides": lambda: abs(lost(two_groups(3000, 40, 4.0, -4.0)) - 0.3) + 0.01,
    "rays": lambda: rms(copies_by(stats.expon(2, 4), 1000, 0.2)),
    "slightly skewed values": lambda: lost(standard(stats.gamma(400), (200000, 10))),
    "a long cloud": lambda: rms(copies_by(stats.pareto(1, scale=3), 10000, 0.2)),
    "two equal groups": lambda: rms(copies(stats.norm(), 300, 0.5, 3.5).mean - 1.75),
    "a copy of heavy tails": lambda: rms(copies(stats.t(4), 3000, 0.3, 3, 40)),
    "three clean values with a scale": lambda: (
        rms(msf.robust_location(x := gaussian((3, 3000)), scale=1.0).mean - x.mean(axis=0)) + 0.01
    ),
    "no warning on a doubtful copy": lambda: 1.01 - warned(shifted(gaussian((3000, 50)), 0.4, np.full(50, 2.3))),
    "a copy of 300 skewed values": lambda: rms(copies(stats.gamma(4), 300, 0.25, 4, 200)),
    "a gamma null with effects": lambda: false_share(stats.gamma(30), 20000),
    "a wrong null scale": lambda: discovered(1.2 * gaussian((5000, 20)), scale=1.0),
    "a small null with effects": lambda: false_share(stats.norm(), 300),
    "zeros in a null": lambda: 1.01 - msf.empirical_null(np.r_[gaussian(2000), np.zeros(200)]).null_fraction,
    "hidden leverage": hidden_leverage,
    "a third of bad leverage": steep_leverage,
    "heavy noise": lambda: slope_error(gaussian((300, 3)), rng(1).standard_t(3, (300, 50))),
    "outvoted levels": outvoted_levels,
    "a level that the sample misses": missed_level,
    "scores at a floor": lambda: floored(1.0),
    "idle hours": idle_hours,
    "a noisy group": lambda: rows_lost(*noisy_group()),
    "few clean rows": lambda: rows_lost(gaussian((12, 3)), gaussian((12, 200), 1)),
    "a level of one row": lambda: slopes_uncovered(np.arange(100) < 1, gaussian((100, 200))),
    "coverage of equal noise": lambda: slopes_uncovered(np.eye(100, 8).repeat(2, axis=0), gaussian((200, 300))),
    "wide bad leverage": wide_leverage,
    "one sentinel": lambda: slope_error(
        np.r_[-9999, gaussian(29)], 0.5 * np.r_[0, gaussian(29)][:, None] + gaussian((30, 50), 1), 0.5
    ),
    "a predictor in the wrong unit": wrong_unit,
    "a far dose": far_dose,
    "a rare noisy level": rare_noisy_level,
    "a level without a majority": split_level,
    "a line that bends": bent_line,
    "a few shifted responses": few_shifted_responses,
    "an exact line": lambda: msf.robust_regression(X := gaussian((100, 3)), X @ [0.1, 0.2, 0.3]).scale + 1e-30,
    "responses of yes or no": lambda: (
        msf.robust_regression(np.arange(1000) % 2, rng().random(1000) < 0.2).contamination + 1e-3
    ),
    "a wild cell in a wide table": lambda: (
        np.mean([quiet_fit(wild_cell(s)).inlier_proba(wild_cell(s))[0] for s in range(3)]) + 0.01
    ),
    "a stray value in a coded column": lambda: tables_lost(
        lambda s: np.c_[np.r_[0.3013, 0.3 + 0.5 * (rng(s).random(1999) < 0.3)], gaussian((2000, 3), s)], 2
    ),
    "one shifted column among many": lambda: tables(
        lambda s: shifted(gaussian((150, 300), s), 0.3, 8 * np.eye(300)[0])
    ),
    "blended counts": lambda: tables_lost(
        lambda s: np.c_[rng(s).poisson(0.55, 3000), gaussian((3000, 2), s)] @ (np.eye(3) + 0.3)
    ),
    "a group in many rows": lambda: tables(simulated(600000, 24, shift=2.2), 1),
    "the mean of sparse counts": lambda: tables(lambda s: rng(s).poisson(0.1, (4000, 4)) - 0.1, 2),
    "a sample with the wrong majority": lambda: rms(
        msf.robust_location(rng().permuted(two_groups(20000, 20, 300, 300, 0.245), axis=0))
    ),
    "scales by level": lambda: pooled(np.linspace(1, 9, 2000)),
}
