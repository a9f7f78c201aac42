"""Fetch one source of a built-in dataset."""

from pathlib import Path

from fairpipe.specs import DownloadSpec
from fairpipe.studies.datasets import dataset_module


def run(spec: DownloadSpec, results: Path) -> None:
    folder = results / spec.folder / "files"
    folder.mkdir(parents=True, exist_ok=True)
    dataset_module(spec.dataset).download(spec.source, folder, spec.context.url)
