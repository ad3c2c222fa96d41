"""The examples in docstrings, in the manual and in examples/ all run."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import pytest

import meanshift_fast as msf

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


@pytest.mark.parametrize(
    ("script", "expected"),
    [("quickstart", r"robust_mean +0\.0[12]"), ("z_scores", r"N\(0\.[23]"), ("sky_background", "source")],
)
def test_examples(script, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / f"{script}.py"))
    assert re.search(expected, capsys.readouterr().out)


def test_the_version_is_the_same_everywhere():
    for name in ("meson.build", "CITATION.cff", "CHANGELOG.md"):
        assert msf.__version__ in (ROOT / name).read_text("utf-8")
