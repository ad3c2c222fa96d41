"""The package's folders depend on each other one way."""

import ast
import graphlib
from pathlib import Path

import meanshift_fast

ROOT = Path(meanshift_fast.__file__).parent
ORDER = ["_native", "_data", "_model", "_paper", "_univariate", "_multivariate", "_regression", "_api"]


def imports(path):
    """The modules of the package that a module imports at its top, as (folder, name)."""
    for node in ast.parse(path.read_text("utf-8")).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            parts = [path.parent.name] * (node.level == 1) + (node.module.split(".") if node.module else [])
            yield from [tuple(parts)] if len(parts) == 2 else [(*parts, alias.name) for alias in node.names]


def test_each_folder_imports_only_those_before_it_and_no_modules_form_a_circle():
    graph = {(path.parent.name, path.stem): set(imports(path)) for path in ROOT.glob("_*/*.py")}
    assert {folder for folder, _ in graph} == set(ORDER)
    backwards = [(user, used) for user in graph for used in graph[user] if ORDER.index(used[0]) > ORDER.index(user[0])]
    assert backwards == []
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(graph)
    assert sorted(path.name for path in ROOT.glob("*.py")) == ["__init__.py", "datasets.py", "sklearn.py"]
