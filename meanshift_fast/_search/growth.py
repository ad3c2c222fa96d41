"""The search for a mixture's parts, on as many of the points as it takes."""

import numpy as np

from .._kernels import mixture_growth as kernel
from .._model.mixture import CLOSE, EXACT, SEARCHED_ROWS, Mixture, Problem

# With several coordinates, the search runs on a sample, and goes on in these larger ones while they show misfit.
LATER_POINTS = (2**15, 2**18)


def search(problem: Problem, rng: np.random.Generator, start: Mixture | None = None) -> Mixture:
    """The best mixture found, converged on all the points."""
    if problem.points.k <= 1:  # cells are few already, and a sample of them would not be a sample of the rows
        optimiser = problem.optimiser
        first = optimiser.single(*CLOSE) if start is None else optimiser.fit(start.packed(), *CLOSE)
        parts = kernel.grown(optimiser, kernel.simplified(optimiser, first), rng, False)
        return Mixture.of(optimiser.fit(parts, *(CLOSE if kernel.futile(optimiser, parts) else EXACT)))

    if start is None:
        stage = problem.on(problem.points.thinned(SEARCHED_ROWS, rng))
        parts = kernel.grown(stage.optimiser, stage.optimiser.single(*CLOSE), rng, False)
    else:
        parts = start.packed()
    for size in LATER_POINTS:
        if kernel.futile(problem.optimiser, parts):
            break
        stage = problem.on(problem.points.thinned(size, rng))
        before = kernel.tried(stage.optimiser, parts)
        parts = kernel.grown(stage.optimiser, before, rng, True)
        if len(stage.points) == len(problem.points) or parts is before:
            break
    return Mixture.of(problem.optimiser.fit(parts, *(EXACT if len(problem.points) <= SEARCHED_ROWS else CLOSE)))


def simplified(problem: Problem, mixture: Mixture) -> Mixture:
    return Mixture.of(kernel.simplified(problem.optimiser, mixture.packed()))
