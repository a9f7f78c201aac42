"""One module per criterion, named as a config names it. Each defines CRITERION."""

from dataclasses import replace
from importlib import import_module
from pkgutil import iter_modules

from fairpipe.fairness.criterion import Criterion

CRITERIA: dict[str, Criterion] = {
    name: replace(import_module(f"{__name__}.{name}").CRITERION, name=name)
    for _, name, _ in iter_modules(__path__)
}
