"""The planner's answers in the shape that Snakemake's rules take. It does not import Snakemake."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from fairpipe.errors import FairpipeError
from fairpipe.plan.planner import Planner, study_targets
from fairpipe.specs import Context, PublishSpec
from fairpipe.storage import read_json, write_json

Wildcards = Any


class Rules:
    def __init__(self, planner: Planner) -> None:
        self.planner = planner
        self._directory = Path.cwd()

    def _context(self, stage: str, wildcards: Wildcards) -> Context:
        folder = (
            f"downloads/{wildcards.key}" if stage == "download" else f"runs/{stage}/{wildcards.key}"
        )
        with one_message():
            return self.planner.jobs.spec(f"{folder}/spec.json").context

    def _under_results(self, files: Iterable[str]) -> list[str]:
        return [f"{self.planner.results}/{file}" for file in files]

    def needs(self, stage: str) -> Callable[[Wildcards], list[str]]:
        return lambda wildcards: self._under_results(_finished(self._context(stage, wildcards)))

    def threads(self, stage: str) -> Callable[[Wildcards], int]:
        return lambda wildcards: self._context(stage, wildcards).threads

    def memory(self, stage: str) -> Callable[[Wildcards, int], int]:
        return lambda wildcards, attempt: attempt * self._context(stage, wildcards).memory_mb

    def minutes(self, stage: str) -> Callable[[Wildcards, int], int]:
        return lambda wildcards, attempt: attempt * self._context(stage, wildcards).minutes

    def published(self, stage: str) -> Callable[[Wildcards], list[str]]:
        """The inputs of a job with a fixed name. Its spec comes first."""

        def inputs(wildcards: Wildcards) -> list[str]:
            with one_message():
                name = (
                    f"{wildcards.name}.{wildcards.method}" if stage == "export" else wildcards.name
                )
                spec = self.planner.publish(stage, name)
                companions = self.planner.companions(stage, name)
                order = self._order(spec)
            gathered = [f"experiments/{other.name}/{other.product_name}" for other in companions]
            return self._under_results([order, *_finished(spec.context), *gathered])

        return inputs

    def _order(self, spec: PublishSpec) -> str:
        """A copy of the spec, which is new to Snakemake unless the outputs came from this spec.

        It is named by its key, so that planning another config cannot change a waiting job.
        The stamp decides, since Snakemake's own records may be lost, or lag behind after a kill.
        """
        results, order = self.planner.results, f"{spec.folder}/{spec.key}.json"
        stamp = results / spec.stamp
        is_current = stamp.exists() and read_json(stamp)["key"] == spec.key
        if not (is_current and (results / order).exists()):
            content = {"stage": spec.stage, "spec": spec.model_dump(mode="json")}
            # With the time, because Snakemake ignores a newer input whose checksum it knows.
            write_json(results / order, content | {"ordered": time.time()})
            if is_current:  # built without Snakemake, and so no reason to build again
                os.utime(results / order, (0, 0))
        return order

    def studies(self, wildcards: Wildcards) -> list[str]:
        return self._under_results(study_targets())

    def by_default(self, wildcards: Wildcards) -> list[str]:
        with one_message():
            return self._under_results(self.planner.own_targets() or study_targets())

    def print_reports(self) -> None:
        for spec in self.planner.requested.values():
            if spec.stage == "report":
                print(f"Open {self.planner.results}/experiments/{spec.name}/report.html")

    def print_forecast(self) -> None:
        if self.planner.requested:
            with chdir(self._directory):  # at exit, Snakemake has left its --directory again
                print(self.planner.forecast(), file=sys.stderr)


def _finished(context: Context) -> list[str]:
    """Each need and its job's record: a job killed between writing the two must run again."""
    records = [f"{Path(need).parent.as_posix()}/run.json" for need in context.needs]
    return list(dict.fromkeys([*context.needs, *records]))


@contextmanager
def one_message() -> Iterator[None]:
    """Snakemake would wrap any exception, even SystemExit, in a traceback. It holds no lock yet."""
    try:
        yield
    except FairpipeError as error:
        sys.stdout.flush()
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(1)
