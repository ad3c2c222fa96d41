"""The deconvolution: Gaussian noise, and copies of it at any shifts beyond a gap."""

from types import SimpleNamespace

import numpy as np
from scipy.optimize import nnls

from meanshift_fast._model.settings import one_feature as rules

FARTHEST_BIN = 14
MOST_COPIES = 40  # on each side
NEGLIGIBLE = 2 * rules.temperature


def _laid(near, law, gap, side):
    """The law with copies from the gap out to the farthest value, none of which has a count yet."""
    offsets = (near.t / near.p - law.location)[near.observed > 0]
    shifts, spacings = [0.0], [0.0]
    for direction in (side,) if side else (-1, 1):
        end, shift = max(np.max(direction * offsets, initial=0), 0), gap * law.width
        for laid in range(MOST_COPIES):
            widest = max(law.width / 2, (end - shift) / (MOST_COPIES - laid))
            shifts.append(direction * shift)
            spacings.append(min((rules.rung_ratio**0.5 - 1) * shift, widest))
            if shift > end:
                break
            shift += spacings[-1]
    counts = np.eye(len(shifts))[0] * law.counts[0]
    shifts = law.location + np.array(shifts)
    return _with(law, near, shifts=shifts, spacings=np.array(spacings), counts=counts)


def _with(law, near, **changes):
    """And the curves, the expected counts and the deviance that follow."""
    law = SimpleNamespace(**vars(law) | changes)
    centres = np.append(law.location, law.shifts[1:])[:, None] * near.p
    thirds = (law.spacings[:, None] * near.p) ** 2 / 3
    law.follows_width = law.width**2 - thirds > thirds
    law.variances = np.maximum(law.width**2 - thirds, thirds) + near.blur + near.smear * centres**2
    law.z = (near.t - centres) / law.variances**0.5
    law.curves = near.exposure * np.exp(-(law.z**2) / 2) / (2 * np.pi * law.variances) ** 0.5 * (law.z**2 <= 100)
    law.expected = np.maximum(law.counts @ law.curves + near.scatter, 1e-10)
    logs = np.log(np.maximum(near.observed, 1e-300) / law.expected)
    law.deviance = 2 * np.sum(near.observed * logs - near.observed + law.expected)
    return law


def _newton(near, law, least_inliers, holds_width, is_first):
    """The changes of the location and the log width, the counts, and the location's variance."""
    expected = near.observed + 1 if is_first else law.expected
    curvature = np.maximum(near.observed / expected / 2, 1) / expected
    response = expected - near.scatter + (near.observed / expected - 1) / curvature - least_inliers * law.curves[0]
    by_location = law.counts[0] * law.curves[0] * law.z[0] / law.variances[0] ** 0.5 * near.p
    by_width = law.counts @ (law.curves * (law.z**2 - 1) / law.variances * law.follows_width) * law.width**2
    free = np.array([by_location, by_width][: 2 - holds_width]).T * curvature[:, None] ** 0.5
    bounded, response = law.curves.T * curvature[:, None] ** 0.5, response * curvature**0.5
    beside = np.eye(len(free)) - free @ np.linalg.pinv(free)
    counts = nnls(beside @ bounded, beside @ response, maxiter=10_000)[0]
    changes = np.append(np.linalg.pinv(free) @ (response - bounded @ counts), 0)[:2]
    used = np.column_stack([free, bounded[:, counts > 0]])
    counts[0] += least_inliers
    return changes, counts, np.sum(np.linalg.pinv(used)[0] ** 2), used.shape[1]


def _climbed(near, law, least_inliers, fixed):
    for step in range(rules.most_steps):
        (move, stretch), counts, variance, used = _newton(near, law, least_inliers, fixed or step == 0, step == 0)
        last, length = law, 1 / max(abs(move) / law.width / 0.5, abs(stretch) / 0.25, 1)
        for share in length / 2.0 ** np.arange(5):
            width = last.width if fixed else max(last.width * np.exp(share * stretch), rules.least_width)
            between = last.counts + share * (counts - last.counts)
            trial = _with(last, near, location=last.location + share * move, width=width, counts=between)
            if step == 0 or trial.deviance < last.deviance:
                law = trial
                break
        if step and law.deviance > last.deviance - rules.least_gain:
            break
    known = law.width**2 / np.sum(law.counts[0] * law.curves[0] * near.p**2)
    return _with(law, near, variance=max(variance - known, 0), used=used)


def _rung(near, law, rung, least_inliers, fixed, side):
    gap = rules.farthest_gap / rules.rung_ratio**rung
    for _ in range(3):
        start, law = law, _climbed(near, _laid(near, law, gap, side), least_inliers, fixed)
        if abs(law.location - start.location) / gap + abs(law.width - start.width) < 0.1 * start.width:
            break
    law.score = law.deviance + rung * rules.rung_cost
    return law


def _ladder(near, law, least_inliers, fixed, side):
    laws = []
    while rules.farthest_gap / rules.rung_ratio ** len(laws) >= rules.least_gap[not fixed]:
        laws.append(law := _rung(near, law, len(laws), least_inliers, fixed, side))
        if law.score > min(each.score for each in laws) + NEGLIGIBLE and law.deviance < len(near.t):
            break
    for rung in reversed(range(len(laws) - 1)):
        worth = min(each.score for each in laws) + NEGLIGIBLE + rules.rung_cost
        if laws[rung + 1].score < min(laws[rung].score, worth):
            again = _rung(near, laws[rung + 1], rung, least_inliers, fixed, side)
            laws[rung] = min(laws[rung], again, key=lambda each: each.score)
    return laws


def deconvolve(bins, location, width, least_inliers, fixed, side):
    """The rungs' average, with what each bin expects in all and of inliers."""
    is_near = (bins.exposure > 0) & (np.abs(bins.t - location * bins.p) < FARTHEST_BIN * width)
    names = ("t", "p", "observed", "exposure", "scatter", "blur")
    near = SimpleNamespace(**{name: np.broadcast_to(getattr(bins, name), is_near.shape)[is_near] for name in names})
    near.smear = bins.smear
    first = SimpleNamespace(location=location, width=width, counts=[least_inliers])
    laws = _ladder(near, first, least_inliers, fixed, side)
    scores = np.array([law.score for law in laws])
    weights = np.exp((scores.min() - scores) / rules.temperature)

    def average(of):
        return np.average([of(law) for law in laws], axis=0, weights=weights)

    inliers, expected = np.zeros(is_near.shape), bins.observed.copy()
    inliers[is_near] = average(lambda law: law.counts[0] * law.curves[0])
    expected[is_near] = average(lambda law: law.expected)
    far_degrees = np.minimum(bins.observed[~is_near], 1).sum()
    location = average(lambda law: law.location)
    return SimpleNamespace(
        location=location,
        width=average(lambda law: law.width),
        deviance=average(lambda law: law.deviance) + far_degrees,
        degrees=np.sum(expected[is_near] / (expected[is_near] + 0.1)) + far_degrees,
        cost=average(lambda law: law.score - law.deviance),
        size=average(lambda law: law.used),
        shifted_share=1 - inliers.sum() / expected.sum(),
        variance=average(lambda law: law.variance + (law.location - location) ** 2),
        inliers=inliers,
        expected=expected,
    )
