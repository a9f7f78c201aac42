"""The public Python interface. Every other module may change between releases."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairpipe.errors import FairpipeError
from fairpipe.fairness.metrics import compute_metrics
from fairpipe.locks import claim
from fairpipe.plan.planner import Planner
from fairpipe.project import PROJECT
from fairpipe.stages.runner import run_job
from fairpipe.studies.views import VIEWS

if TYPE_CHECKING:
    from fairpipe.serving.model import Model

__all__ = ["FairpipeError", "build", "compute_metrics", "load_model"]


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
    folder = Path(results)
    lock = claim(folder)
    try:
        planner = Planner(config, PROJECT / "config", folder)
        finals = ["view"] if name in VIEWS else ["compare", "report"]
        outputs = planner.companions(finals[0], name)
        outputs += [planner.publish(final, name) for final in finals]
        outputs += [planner.publish("export", f"{name}.{method}") for method in models]
        for job in planner.jobs_requested():
            if not (folder / job.record).exists():
                run_job(job, folder)
        for output in outputs:
            run_job(output, folder)
    finally:
        os.close(lock)


def load_model(folder: str | Path) -> "Model":
    """Open a folder such as results/experiments/NAME/models/dial, to call its `predict`."""
    from fairpipe.serving.model import Model  # which imports torch

    return Model(Path(folder))
