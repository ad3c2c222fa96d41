"""``Settings`` has the fields of ``_model.settings.Regressions`` that the kernels use, which explains them."""

cdef struct Settings:
    int median_steps, screened_rows, screened_rows_per_column, screening_steps, finalists, refined_rows, refining_steps
    int most_probes, most_rounds, most_steps, scale_steps, most_trials, x1, x2, x3
    double tuning, start_gain, pile_share, pile_gap, first_reach, most_harm
    double scale_evidence, settled_scale, few_rows, knee, settled, settled_step, modelled_leverage, rounding
    double[2] neighbours
