"""Runs one job from its spec: `python -m fairpipe.stages results/runs/train/KEY/spec.json`."""

import argparse
import errno
import logging
import os
import platform
import sys
import time
from datetime import UTC, datetime
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from fairpipe.errors import FairpipeError
from fairpipe.specs import PublishSpec, Spec, read_spec
from fairpipe.storage import write_json

log = logging.getLogger("fairpipe")

RECORDED_PACKAGES = ("fairpipe-workflow", "torch", "numpy", "pandas", "scikit-learn", "pillow")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def run_job(spec: Spec, results: Path) -> None:
    """Do one job whose needs exist under `results`, and record how it was done."""
    started = time.monotonic()
    facts: dict[str, Any] = import_module(f"fairpipe.stages.{spec.stage}").run(spec, results) or {}
    if not isinstance(spec, PublishSpec):
        record = {
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "seconds": time.monotonic() - started,
            "versions": {"python": platform.python_version()}
            | {name: metadata.version(name) for name in RECORDED_PACKAGES},
        }
        write_json(results / spec.folder / "run.json", record | facts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", type=Path)
    parser.add_argument("--results", type=Path, default=Path("results"))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--log", type=Path)
    arguments = parser.parse_args()
    # The libraries read these once, on import.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(arguments.threads)))
    spec = read_spec(arguments.spec)
    _start_log(spec.context.description, arguments.log)
    try:
        run_job(spec, arguments.results)
    except Exception as error:
        message = explain(error, arguments.results)
        log.error("Error: %s", message or error, exc_info=message is None)
        sys.exit(1)


def explain(error: Exception, results: Path) -> str | None:
    """The cause and the remedy, or None for a fault of our own, which needs its traceback."""
    text = str(error).lower()
    if isinstance(error, FairpipeError):
        return str(error)
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "no space left" in text:
        return (
            f"The disk that holds {results.resolve()} is full. Free some space or lower "
            "translator.disk_budget_gb or embedded_train_rows, then run again to resume."
        )
    if isinstance(error, MemoryError) or "out of memory" in text or "can't allocate" in text:
        return (
            "Out of memory. Lower batch_size, mask_share or images.size, or give the job more "
            "with --set-resources RULE:mem_mb=N."
        )
    return None


def _start_log(description: str, file: Path | None) -> None:
    handlers = [logging.StreamHandler(), *([logging.FileHandler(file)] if file else [])]
    for handler in handlers:
        handler.setFormatter(
            logging.Formatter("[%(job)s] %(message)s", defaults={"job": description})
        )
        log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
