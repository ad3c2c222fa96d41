"""The examples in docstrings, in the manual and in examples/ all run."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import meanshift_fast as msf
from meanshift_fast._model import diagnostics, settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_docstrings():
    names = [module.name for module in pkgutil.walk_packages(msf.__path__[:1], "meanshift_fast.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.failed for result in results) == 0 < sum(result.attempted for result in results)


@pytest.mark.parametrize("page", [page for page in PAGES if ">>>" in page.read_text("utf-8")], ids=lambda p: p.name)
def test_manual(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(re.findall(r"```pycon\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, page.name, None, 0))
    assert result.failed == 0 < result.attempted


def test_links_lead_somewhere_and_the_reference_is_complete():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in msf.__all__ if name not in reference] == []


def test_every_diagnostic_is_in_the_guide():
    guide = (ROOT / "docs" / "guide.md").read_text("utf-8")
    assert [code for code in diagnostics._DOUBTS | diagnostics._NOTES if f"`{code}`" not in guide] == []


def test_every_setting_has_its_line_in_the_method():
    page = (ROOT / "docs" / "method.md").read_text("utf-8")
    parts = [part for part in vars(settings).values() if type(part).__module__ == settings.__name__]
    assert [name for part in parts for name in vars(part) if f"`{name}`" not in page] == []


# What each script must show, given its variables.
CLAIMS = {
    "quickstart": lambda fit, truth, **_: np.linalg.norm(fit.mean - truth) < 0.03,
    "calibration": lambda fit, huber, **_: abs(fit.coef[0] - 0.5) < 0.01 < abs(huber.coef_[0] - 0.5) / 3,
    "z_scores": lambda effects, found, **_: found.sum() > 2000 and np.mean(effects[found] == 0) < 0.12,
    "frames": lambda stacks, sky, trail, **_: abs((stacks["robust_location"] - sky)[trail].mean()) < 0.3,
    "sensor": lambda baselines, truth, **_: (baselines["robust_location"] - truth).abs().mean() < 0.02,
    "effect_sizes": lambda null, changed, found, **_: abs(null.mean - 0.2) < 0.02 and np.mean(~changed[found]) < 0.07,
    "ab_test": lambda found, yuen, **_: yuen.pvalue < 1e-6 and (found.pvalue.seconds < 0.01).tolist() == [False, True],
    "crowded_sky": lambda found_offsets, offsets, errors, **_: (
        np.abs(found_offsets - offsets[1:] + offsets[0]).max() < 0.03 and abs(errors["robust_location"].mean()) < 0.1
    ),
    "survey": lambda means, truth, line, **_: (means.mean - truth).abs().max() < 1 and abs(line.coef.age - 0.5) < 0.02,
    "sky_background": lambda sky, pixels, blank, **_: (
        np.linalg.norm(sky.mean - blank.mean(axis=0)) < np.linalg.norm(np.median(pixels, axis=0) - blank.mean(axis=0))
    ),
}


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.stem)
def test_examples(script, monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: plt.close("all"))
    assert CLAIMS[script.stem](**runpy.run_path(str(script)))


def test_the_version_is_the_same_everywhere():
    for name in ("meson.build", "CITATION.cff", "CHANGELOG.md"):
        assert msf.__version__ in (ROOT / name).read_text("utf-8")


def test_each_promise_names_a_test():
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    names = re.findall(r"`(test_\w+)`", (ROOT / "docs" / "promises.md").read_text("utf-8"))
    assert names and [name for name in names if f"def {name}(" not in tests] == []
