"""`fairpipe prune`: the stored runs that a config no longer uses."""

import contextlib
import shutil
from pathlib import Path
from typing import Any

import yaml
from snakemake.utils import update_config

from fairpipe.errors import FairpipeError
from fairpipe.locks import claim
from fairpipe.plan.planner import Planner
from fairpipe.project import PROJECT
from fairpipe.storage import read_json


def prune(directory: Path, files: list[Path], assignments: list[str], delete: bool) -> None:
    values = _read_config([PROJECT / "config/config.yaml", *files], assignments)
    if not (directory / "results/runs").is_dir():
        raise FairpipeError(f"{directory.resolve()} holds no results/runs. Use --directory.")
    with contextlib.chdir(directory):  # relative paths in a config start there
        results = Path("results")
        if delete:
            claim(results)
        unused = unused_runs(Planner(values, PROJECT / "config", results))
        sizes = {folder: _megabytes(folder) for folder in unused}
        for folder, size in sizes.items():
            # A dry run leaves folders that hold only a spec. They go too, but are not worth a line.
            if any(file.name != "spec.json" for file in folder.iterdir()):
                context = read_json(folder / "spec.json")["spec"]["context"]
                print(f"{size:10,.1f} MB  {folder}  {context['description']}")
            if delete:
                shutil.rmtree(folder)
    total = f"{sum(sizes.values()):,.1f} MB"
    print(f"Deleted {total}." if delete else f"{total} is unused. Add --delete to delete it.")


def unused_runs(planner: Planner) -> list[Path]:
    """Never a download, a folder that is not a run, or anything reached through a link."""
    for name in planner.config.experiments:
        planner.layout(name)
    inside = planner.results.resolve()
    return [
        spec.parent
        for spec in sorted(planner.results.glob("runs/*/*/spec.json"))
        if (file := spec.relative_to(planner.results)).as_posix() not in planner.jobs
        and spec.parent.resolve() == inside / file.parent
    ]


def _read_config(files: list[Path], assignments: list[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    try:
        for file in files:
            update_config(values, yaml.safe_load(file.read_bytes()))
        for key, _, value in (assignment.partition("=") for assignment in assignments):
            update_config(values, {key: yaml.safe_load(value)})
    except (OSError, AttributeError, yaml.YAMLError) as error:
        raise FairpipeError(f"Cannot read the config: {error}") from error
    return values


def _megabytes(folder: Path) -> float:
    return sum(file.lstat().st_size for file in folder.rglob("*")) / 1e6
