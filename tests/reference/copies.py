"""Whether copies are looked for, the explanations, and the contest between them."""

from types import SimpleNamespace

import numpy as np

from meanshift_fast._model.settings import one_feature as rules

from .any_shifts import deconvolve
from .curves import HEIGHT, LOCATION, PARTS, SKEW, TAIL, WIDTH, chances_of, curves, fit_curves, posterior
from .cuts import READINGS, as_read
from .layout import PLACES, ramp

# The parts, their kind, and whether the noise has a shape.
FORMS = {
    "gaussian": (0, "copies", False),
    "shape": (0, "copies", True),
    "given scale": (0, "copies", False),
    "gaussian and copy": (1, "copies", False),
    "cloud": (1, "skewed cloud", False),
    "shape and copy": (1, "copies", True),
    "shape and cloud": (1, "clouds", True),
    "two clouds": (2, "clouds", False),
    "two copies": (2, "copies", False),
}
ROOT_TWO_PI = (2 * np.pi) ** 0.5


def departure(sums, seen, n, stated):
    """The moments of what is seen, and how far it needs explanations."""
    counts = sums.count * seen
    mass, moment, squares = (np.sum(each * seen) for each in (sums.mass, sums.moment, sums.squares))
    mean = moment / mass
    variance = max(squares - moment * mean, 0) / counts.sum() + 1 / 6
    z = (PLACES - mean * sums.precisions) / variance**0.5
    third, fourth, fifth = (
        np.average(np.polynomial.hermite_e.hermeval(z, np.eye(6)[order]), weights=counts) for order in (3, 4, 5)
    )
    chi_square = (third**2 + np.log(max(1 + (fourth - third**2) / 2, 1e-9)) ** 2) / 6 + fifth**2 / 120
    if stated.scale:
        chi_square += max(variance / (stated.scale**2 + 1 / 6) - 1, 0) ** 2 / 2
    chi_square *= counts.sum()
    return SimpleNamespace(
        n=n,
        count=counts.sum(),
        mean=mean,
        deviation=variance**0.5,
        skewness=third,
        occupied=np.minimum(1.5 * counts, 1).sum(),
        departure=chi_square,
        need=ramp(chi_square, rules.not_gaussian) * (1 if stated.scale else ramp(n, rules.enough_values)),
    )


def _first_guess(bins, seen, spread, stated):
    """Parameters with a part on each side, the heavier first; that side; and the skewness of its excess."""
    theta = np.zeros(11)
    width = stated.scale or rules.first_width * min(spread, seen.deviation)
    theta[HEIGHT] = np.log(rules.first_share * seen.count / ROOT_TWO_PI)
    theta[WIDTH] = np.log(width)
    narrow = curves(bins, SimpleNamespace(parts=0, shaped=False), theta)[0] + bins.scatter
    excess = np.maximum(bins.observed - narrow, 0) * ramp(np.abs(bins.t) / width, rules.first_excess)
    sides = {-1: excess * (bins.t <= 0), 1: excess * (bins.t > 0)}
    heavier = stated.side or (1 if np.sum((sides[1] - sides[-1]) * bins.t**2) > 0 else -1)
    for side, at in zip((-heavier, heavier), PARTS[::-1], strict=True):
        own = sides[side]
        count = own.sum() + 1e-3
        mass = np.sum(own * bins.p**2)
        moment = np.sum(own * bins.p * bins.t)
        theta[at + HEIGHT] = np.log(count / ROOT_TWO_PI)
        theta[at + LOCATION] = side * max(side * moment / (mass + 1e-3), rules.first_excess[1] * width)
    variance = max((np.sum(own * bins.t**2) - moment**2 / (mass + 1e-3)) / count, 1.1 * width**2)
    theta[PARTS[0] + WIDTH] = np.log(variance / width**2) / 2
    cubes = np.sum(own * (bins.t - moment / max(mass, 1e-10) * bins.p) ** 3)
    return theta, heavier, heavier * cubes / (count * variance**1.5)


def _start(name, first, found, seen, stated):
    theta, side, skewness = first
    theta = theta.copy()
    near, far = PARTS
    width = np.exp(theta[WIDTH])
    extra = np.expm1(2 * theta[near + WIDTH])
    if name in ("gaussian", "given scale"):
        theta[HEIGHT] -= np.log(rules.first_share)
    if name == "gaussian":
        theta[[LOCATION, WIDTH]] = seen.mean, np.log(seen.deviation)
    elif name == "shape":
        theta = found["gaussian"].theta.copy()
        theta[SKEW] = np.clip(seen.skewness / 4, -0.3, 0.3) * (not stated.side)
    elif name == "cloud":
        shift = side * theta[near + LOCATION] / width
        variation = min(extra**0.5 / shift, max(skewness - 1, 1e-3))
        skew = min(np.log1p(variation**2) ** 0.5, rules.most_skew)
        mean = extra**0.5 / variation
        mode = mean * np.exp(-1.5 * skew**2)
        theta[SKEW] = side * skew
        theta[near + HEIGHT] -= skew**2 / 2
        theta[near + LOCATION] = side * width * max(shift - mean + mode, rules.first_excess[1])
        theta[near + WIDTH] = np.log1p((skew * mode) ** 2) / 2
    elif name == "shape and cloud":
        theta[SKEW] = 0.2 * side * (not stated.side)
    elif name == "two clouds":
        height, location = theta[near : near + 2]
        apart = width * (extra / 2) ** 0.5
        theta[near:far] = height - np.log(2), side * max(side * location - apart, 2 * width), 0
        theta[far:] = height - np.log(2), location + side * apart, np.log1p(extra) / 2
    else:
        theta[near + WIDTH] = 0
    return theta


def _beyond_chance(model):
    usual = rules.chance_deviance * (model.degrees - model.size)
    return model.deviance - usual - rules.chance_noise * (2 * model.degrees) ** 0.5


def _tells_tail_from_shifts(stated):
    return stated.side or stated.gaussian or stated.scale


def _prior_of_any_shifts(n, stated):
    return ramp(n, rules.values_for_any_shifts) * bool(stated.any_shifts and (stated.gaussian or stated.scale))


def _prior(name, found, n, stated):
    def misfit(*ignored):
        least = min(_beyond_chance(model) for own, model in found.items() if own not in ignored)
        return ramp(least, rules.misfit_left)

    clouds = ramp(n, rules.values_for_clouds)
    if stated.plain_mean and "cloud" in name and not _tells_tail_from_shifts(stated):
        return 0.0
    if name == "shape and cloud":
        return clouds * misfit() * (not stated.gaussian)
    if name == "given scale":
        return float(stated.scale > 0)
    if name == "cloud":
        return clouds
    if name == "shape and copy":
        return clouds * misfit("cloud")
    if name == "two clouds":
        return clouds * misfit("shape and cloud") * (1 - _prior_of_any_shifts(n, stated))
    if name == "two copies":
        return clouds * misfit("shape and cloud", "two clouds") * (not stated.side)
    return 1.0


def explanations(bins, seen, spread, stated):
    """Each that has a prior weight, fitted and scored."""
    n = seen.n
    first = _first_guess(bins, seen, spread, stated)
    found = {}
    for name, (parts, shifts, shaped) in FORMS.items():
        if not (prior := _prior(name, found, n, stated)):
            continue
        model = SimpleNamespace(
            parts=parts, shifts=shifts, shaped=shaped, theta=_start(name, first, found, seen, stated)
        )
        model.fixed = stated.scale > 0 and not shaped and name != "gaussian"
        fit_curves(bins, model, min(rules.few_steps[0] + rules.few_steps[1] * n, rules.most_steps), stated.side)
        model.score = model.deviance + rules.parameter_cost * np.log(n) * model.size - rules.temperature * np.log(prior)
        model.score += rules.search_cost * (parts > 0 and not (stated.side or model.fixed))
        wildness = shaped * (model.theta[SKEW] * min(model.theta[TAIL], 0)) ** 2
        model.score += (rules.wild_shape_cost[0] + rules.wild_shape_cost[1] * n) * wildness
        model.score += rules.distrust_cost * _doubted(model, stated)
        found[name] = model
    return found | _any_shifts(bins, found, n, stated)


def _doubted(model, stated):
    return (stated.gaussian and model.shaped) + int(stated.scale > 0 and not model.fixed)


def _majority_margin(n):
    return min(rules.majority_lead[0] / n**0.5, rules.majority_lead[1])


def _any_shifts(bins, found, n, stated):
    trusting = [model for model in found.values() if model.shifts == "copies" and not _doubted(model, stated)]
    prior = _prior_of_any_shifts(n, stated) * ramp(min(map(_beyond_chance, trusting)), rules.misfit_for_any_shifts)
    if not prior:
        return {}
    first = min(found["gaussian and copy"], found["cloud"], key=lambda model: model.score)
    start = first.theta[LOCATION], np.exp(first.theta[WIDTH])
    model = deconvolve(bins, *start, n * (0.5 + _majority_margin(n)), first.fixed, stated.side)
    vars(model).update(parts=2, shifts="any", shaped=False, fixed=first.fixed)
    full = min(model.size, 4)
    model.score = model.deviance + rules.parameter_cost * np.log(n) * full + rules.copy_cost * (model.size - full)
    model.score += rules.search_cost * (not (stated.side or model.fixed)) - rules.temperature * np.log(prior)
    model.score += model.cost * model.fixed
    return {"any shifts": model}


def _lead(model, rival, n, smeared, stated):
    vouched = (stated.gaussian or stated.scale > 0) and not model.shaped
    demand = rules.misfit_cost * max(_beyond_chance(model) - n * rules.allowed_misfit[int(vouched or smeared)], 0)
    if not vouched:
        gain = rules.gaussian_gain if model.shifts == "copies" and not model.shaped else rules.shape_gain
        demand += n * gain * (model.parts - rival.parts + rules.flat_gain * ramp(model.theta[TAIL], rules.flat_tail))
        demand += rules.bare_copy * ramp(model.shifted_share, rules.bare_majority) ** 2
    noise = 2 * (max(rival.deviance - model.deviance, 0) + rules.least_lead) ** 0.5
    return (rival.score - model.score - demand * (not stated.side)) / noise


def _soundness(model, bins, seen, stated):
    """Its posterior, how far its inliers are a majority, and how far it counts."""
    if model.shifts == "any":
        found = SimpleNamespace(chances=chances_of(bins, model.inliers, model.expected), variance=model.variance)
    else:
        found = posterior(bins, model, stated.side)
    majority = np.clip((np.sum(found.chances * bins.observed) / seen.n - 0.5) / _majority_margin(seen.n), 0, 1)
    if model.shifts == "any":
        return found, majority, majority
    move = (model.theta[LOCATION] - seen.mean) ** 2 + seen.deviation**2 / seen.n
    sound = majority * ramp((found.variance / move) ** 0.5, rules.repeatable)
    if model.shifts != "copies" and not _tells_tail_from_shifts(stated):
        apart = ramp(found.overlap, rules.cloud_overlap)
        if model.shaped:
            odds = max((1 - model.shifted_share) / max(model.shifted_share, 1e-9), rules.least_odds)
            apart = ramp(found.overlap * odds, rules.shaped_overlap)
        unlike = model.theta[np.add(PARTS[: model.parts], WIDTH)].sum() + abs(model.theta[SKEW]) * (not model.shaped)
        sound *= max(apart, ramp(unlike, rules.copy_like))
    return found, majority, sound


def _is_separate(model):
    if model.shifts != "copies":
        return False
    shift = abs(model.theta[PARTS[0] + LOCATION] - model.theta[LOCATION])
    return shift > rules.separate_copies * np.exp(model.theta[WIDTH])


def contest(named, bins, seen, visible, kept, stated):
    """Lowers what is kept. Returns the variance that the parts add, how far separate copies are tied, and whether the
    parts that stand honour a given scale."""
    n = seen.n
    variance = tied = 0.0
    honours = False
    models = list(named.values())
    for parts in (1, 2):
        entries = [model for model in models if model.parts == parts]
        if not entries:
            continue
        rivals = [model for name, model in named.items() if not (name == "cloud" and "any shifts" in named)]
        rival = min((model for model in rivals if model.parts < parts), key=lambda model: model.score)
        lead = max(_lead(model, rival, n, bins.smear > 0, stated) for model in entries)
        strength = ramp(lead + rules.reading_offset * READINGS, rules.evidence)
        scores = np.array([model.score for model in entries])
        likelihoods = np.exp((scores.min() - scores) / rules.temperature)
        targets = np.zeros(kept.shape[1:])
        total = added = ties = 0.0
        for model, likelihood in zip(entries, likelihoods / likelihoods.sum(), strict=True):
            weight = likelihood * seen.need * (model.fixed or ramp(seen.occupied - model.size, rules.spare_bins))
            if weight * strength[2] < 1e-9:
                continue
            found, majority, sound = _soundness(model, bins, seen, stated)
            targets[:, bins.nodes] += weight * sound * found.chances
            total += weight * sound
            added += weight * sound * strength[1] * found.variance
            ties += weight * strength[1] * (1 - majority) * _is_separate(model)
        taken = strength * as_read(min(total, 1))
        kept += taken[:, None, None] * (targets / (total or 1) * visible - kept)
        variance += added - taken[1] * variance
        tied = max(tied * (1 - taken[1]), ties)
        if taken[1] > 0.5:
            lead = min(model.score for model in models if not model.fixed) - scores.min()
            honours = entries[scores.argmin()].fixed and lead >= 2 * rules.distrust_cost
    return variance, tied, honours
