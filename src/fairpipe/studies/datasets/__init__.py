"""One module per built-in dataset. docs/extending.md says what each defines."""

from importlib import import_module
from types import ModuleType

from fairpipe.settings.datasets import DATASETS


def dataset_module(dataset: str) -> ModuleType:
    return import_module(f"{__name__}.{DATASETS[dataset].module}")
