"""Values with no search in them: noise shapes, mixtures, diagnostics and the fit."""
