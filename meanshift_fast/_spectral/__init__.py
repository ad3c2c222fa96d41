"""The published pipeline: warm start, rounds of eigen-reduction, deconvolution, cover and linear program."""
