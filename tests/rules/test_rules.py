"""Each rule of `_model/settings.py` here is switched off, on a case that is then clearly worse."""

import pytest
from rule_cases import CASES

from meanshift_fast._model import settings

# Ramps that no statistic leaves.
NEVER, ALWAYS = (1e9, 2e9), (-2e9, -1e9)
NEVER_FALLING, ALWAYS_FALLING = ALWAYS[::-1], NEVER[::-1]

# For each setting: the value that switches it off, and its case.
RULES = {
    "one_feature": {
        "shortness_power": (0, "a few levels"),
        "few_values_stretch": (0, "thirty clean values"),
        "nodes_per_spread": (1.0, "a valley in twenty values"),
        "least_spacing": (0, "five clean values"),
        "least_spread": (0, "a few levels"),
        "level_blur": (0, "blurred levels"),
        "pile_ratio": (1e9, "padding"),
        "padding_ratio": (NEVER, "padding"),
        "padding_balance": (ALWAYS, "saturation"),
        "scale_slack": ((9, 0, 0), "a wrong scale"),
        "first_steps": (0, "errors"),
        "gap_growth": (0, "a few levels"),
        "spread_noise": (0, "coverage of four values"),
        "valley": (NEVER_FALLING, "errors"),
        "valley_noise": (0, "five clean values"),
        "group_nodes": (1, "levels"),
        "bare_majority": (NEVER, "flat noise"),
        "bare_valley": (0, "five clean values"),
        "bare_copy": (0, "flat noise"),
        "not_gaussian": (ALWAYS, "clean values with a stated side"),
        "spare_bins": (ALWAYS, "blurred levels"),
        "parameter_cost": (0, "a near copy with a scale"),
        "search_cost": (0, "flat noise"),
        "distrust_cost": (0, "a near copy with a scale"),
        "shape_gain": (0, "a triangle"),
        "flat_gain": (0, "a triangle"),
        "misfit_cost": (0, "saturation"),
        "evidence": (NEVER, "a near copy with a scale"),
        "shoulder": (NEVER, "coverage with a near copy"),
        "temperature": (1000.0, "a copy of skewed noise"),
        "repeatable": (ALWAYS_FALLING, "uneven levels"),
        "scatter": (0, "coverage with a long tail"),
        "most_steps": (1, "a triangle"),
        "knee": ((1.0, 0, 1000.0), "the mean of skewed noise"),
        "most_deviation": (1e9, "coverage with a long tail"),
        "ordinary_skew": ((1e9, 1), "coverage with a long tail"),
        "median_noise": (0, "coverage with a near copy"),
        "student_widening": ((0, 0), "coverage of four values"),
        "long_tail": ((3, 1e9, 0), "no warning on a long tail"),
        "split_majority": ((9, 0), "no warning on two halves"),
        "doubts_from": (0, "warnings on clean values"),
        "contradiction": ((1e9, 5, 16), "the scale after a wrong one"),
        "chance_deviance": (0, "a copy in a hundred values"),
        "least_lead": (1e-09, "coverage with a near copy"),
        "gap": (NEVER, "one wild value in five"),
    },
    "discoveries": {
        "lead_over_shape": (NEVER, "a swollen null"),
        "window": ((1, 0, 1), "a swollen null"),
        "most_widening": (1, "a perfect null"),
        "power_tail": (1e-12, "a learned null with no effects"),
    },
    "regressions": {
        "most_passes": (0, "many shifted responses"),
        "inner_share": (1, "bad leverage"),
        "most_rounds": (1, "bad leverage"),
        "finalists": (1, "bad leverage"),
        "start_gain": (1e9, "bad leverage"),
    },
    "pooling": {
        "most_runs": (1, "scales by level"),
        "extra_noise": (0, "scales by level"),
    },
    "many_columns": {
        "tail_margin": (0, "wide tables with wild cells"),
        "padding_ratio": (10**9, "padded rows"),
        "tail_dof": (1e9, "clean tables"),
        "ridge": (1e-14, "a rounded total"),
        "splits_tried": (0, "a near group in Laplace noise"),
        "search_cost": (0.01, "clean tables"),
        "few_rows_cost": (0.001, "small clean tables"),
        "least_search": (0, "skewed tables"),
        "tail_variance": ((1e300, 1e300), "a heavy-tailed cloud"),
        "most_groups": (1, "several groups"),
        "evidence": (ALWAYS, "clean tables"),
        "least_shift": (ALWAYS, "a shift of one with cov"),
        "unlike": (NEVER_FALLING, "a near group"),
        "apart": (NEVER, "a tight group"),
        "plain": (NEVER_FALLING, "a near group in Laplace noise"),
        "own_width": (NEVER_FALLING, "a table's own groups"),
        "share_power": (0, "a copy of those"),
        "surely_shifted": (0, "shifted cells"),
        "cloud_rows": (ALWAYS, "skewed tables"),
        "pair_completions": (0, "gaps"),
        "widening_noise": (1e9, "a shell with cov"),
        "allowed_variance": ((1, 1), "a slightly small cov"),
        "rows_for_correlations": (NEVER, "dozens of groups"),
        "given_scale_up_to": ((0, 0), "a weak group with cov"),
        "levels": (ALWAYS, "a coded column"),
        "gaussian_columns": (ALWAYS_FALLING, "slightly skewed tables"),
        "lean_evidence": (NEVER, "dozens of groups"),
        "soft_knee": (1e9, "a long tail in every column"),
        "ordinary_skew": (NEVER, "a long tail in every column"),
        "lines_renewed": (0, "gaps in a shifted column"),
    },
}


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize(("part", "name"), [(part, name) for part, rules in RULES.items() for name in rules])
def test_the_rule_is_needed(part, name, monkeypatch):
    off, case = RULES[part][name]
    loss = CASES[case]()
    monkeypatch.setattr(getattr(settings, part), name, off)
    assert CASES[case]() > 1.04 * loss
