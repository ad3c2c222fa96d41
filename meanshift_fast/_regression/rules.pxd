"""``Settings`` has the fields of ``_model.settings.Regressions`` that the kernels use, which explains them."""

cdef struct Settings:
    int huber_steps, screened_rows, screened_rows_per_column, screening_steps, finalists, refined_rows, refining_steps
    int most_rounds
    double tuning, start_gain, scale_weight, knee, settled, least_variance, rounding, reach
    double[2] neighbours
