"""Fingerprints of source code, so that a change reruns what runs it and a comment does not."""

import ast
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from fairpipe.storage import short_digest

# Settings enter a key by their values, and the rest is plumbing that cannot change a result.
UNTRACKED = tuple(
    f"fairpipe.{name}"
    for name in (
        *("settings", "specs", "errors", "storage", "progress"),
        *("studies.download", "studies.physionet", "training.checkpoint", "training.device"),
    )
)


@cache
def fingerprint(*modules: str) -> str:
    """Of these modules and of all that they import from fairpipe, without importing any."""
    code: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in code and not module.startswith(UNTRACKED):
            code[module], imported = _parse(module)
            waiting += imported
    return short_digest(code)


@cache
def _parse(module: str) -> tuple[str, list[str]]:
    """A digest of the code without comments, docstrings or layout, and the modules it imports."""
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"No module named {module!r}")
    tree = ast.parse(Path(spec.origin).read_bytes())
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("fairpipe."):
            imported += _modules_behind(str(node.module), [alias.name for alias in node.names])
        elif isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names if alias.name.startswith("fairpipe.")]
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    return short_digest(ast.unparse(tree)), imported


def _modules_behind(module: str, names: list[str]) -> list[str]:
    spec = find_spec(module)
    is_package = spec is not None and spec.submodule_search_locations is not None
    return [f"{module}.{name}" for name in names] if is_package else [module]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
