from meanshift_fast._model import diagnostics


def test_every_diagnostic_makes_a_sentence_and_only_doubts_make_the_warning():
    seen = tuple(diagnostics.Diagnostic(code, 0.25, 0.5) for code in diagnostics._DOUBTS | diagnostics._NOTES)
    text = diagnostics.warning_text(seen)
    assert all((each.sentence in text) == each.is_doubt for each in seen) and "{" not in text
