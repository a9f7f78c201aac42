"""The public Python interface. Other modules, but for `extend`, may change between releases."""

import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairpipe.errors import FairpipeError, as_names, require
from fairpipe.fairness.metrics import compute_metrics
from fairpipe.locks import claim
from fairpipe.plan import forecast
from fairpipe.plan.planner import Planner
from fairpipe.project import PROJECT
from fairpipe.stages.runner import run_job
from fairpipe.studies.views import VIEWS

if TYPE_CHECKING:
    from fairpipe.serving.model import Model

__all__ = ["FairpipeError", "build", "compute_metrics", "load_model"]

log = logging.getLogger(__name__)


def build(
    name: str,
    config: Mapping[str, Any],
    *,
    results: str | Path = "results",
    models: Iterable[str] = (),
) -> None:
    """Build an experiment's files, or a table or figure such as "table14", without Snakemake.

    `config` holds what a config file would. Jobs run one by one in this process, and those whose
    results are already stored are skipped. `models` names methods to export for `load_model`.
    """
    require(name, str, "name", "that of an experiment, a table or a figure")
    require(config, Mapping, "config", "a dict of what a config file would hold")
    require(results, str | os.PathLike, "results", "a folder's path")
    folder, models = Path(results), as_names(models, "models")
    lock = claim(folder)
    try:
        planner = Planner(config, PROJECT / "config", folder)
        finals = ["view"] if name in VIEWS else ["compare", "report"]
        outputs = planner.companions(finals[0], name)
        outputs += [planner.publish(final, name) for final in finals]
        outputs += [planner.publish("export", f"{name}.{method}") for method in models]
        pending = planner.jobs_pending()
        for reason in forecast.reasons(planner.jobs, pending):
            log.warning("%s", reason)
        planner.write_specs()
        for job in [*pending, *outputs]:
            run_job(job, folder)
    finally:
        os.close(lock)


def load_model(folder: str | Path, *, plugin: str | Path | None = None) -> "Model":
    """Open a folder such as results/experiments/NAME/models/dial, to call its `predict`.

    `plugin` is the file that declares its method, if that is not a built-in one.
    """
    from fairpipe.serving.model import Model  # which imports torch

    require(folder, str | os.PathLike, "folder", "a model folder's path")
    require(plugin, str | os.PathLike | None, "plugin", "a file's path")
    return Model(Path(folder), Path(plugin) if plugin else None)
