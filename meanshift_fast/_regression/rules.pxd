"""``Settings`` has the fields of ``_model.settings.Regressions`` that the kernels use, which explains them."""

cdef struct Settings:
    int median_steps, screened_rows, screened_rows_per_column, screening_steps, finalists, refined_rows, refining_steps
    int most_trials, most_failures, scale_steps, most_rounds, most_steps
    double pile_share, pile_gap, tuning, start_gain, first_reach, most_harm, scale_evidence, settled_scale, few_rows
    double knee, settled, settled_step, modelled_leverage, rounding
    double[2] neighbours
