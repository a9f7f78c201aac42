"""The public Python interface. Every other module may change between releases."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairpipe.errors import FairpipeError
from fairpipe.evaluation.metrics import compute_metrics
from fairpipe.locks import claim
from fairpipe.plan.planner import Planner
from fairpipe.project import PROJECT
from fairpipe.settings.views import VIEWS
from fairpipe.stages.runner import run_job

__all__ = ["FairpipeError", "build", "compute_metrics"]


def build(name: str, config: Mapping[str, Any], *, results: str | Path = "results") -> None:
    """Build an experiment's files, or a table or figure such as "table14", without Snakemake.

    `config` holds what a config file would. Jobs run one by one in this process, and those whose
    results are already stored are skipped.
    """
    folder = Path(results)
    lock = claim(folder)
    try:
        planner = Planner(config, PROJECT / "config", folder)
        final = "view" if name in VIEWS else "compare"
        outputs = [*planner.companions(final, name), planner.publish(final, name)]
        for job in planner.jobs_requested():
            if not (folder / job.record).exists():
                run_job(job, folder)
        for output in outputs:
            run_job(output, folder)
    finally:
        os.close(lock)
