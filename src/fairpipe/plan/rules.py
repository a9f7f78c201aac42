"""The planner's answers in the shape that Snakemake's rules take. It does not import Snakemake."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fairpipe.errors import FairpipeError
from fairpipe.plan.planner import Planner
from fairpipe.specs import Context

Wildcards = Any


class Rules:
    def __init__(self, planner: Planner) -> None:
        self.planner = planner

    def _context(self, stage: str, wildcards: Wildcards) -> Context:
        folder = (
            f"downloads/{wildcards.key}" if stage == "download" else f"runs/{stage}/{wildcards.key}"
        )
        with one_message():
            return self.planner.jobs.spec(f"{folder}/spec.json").context

    def _under_results(self, files: list[str]) -> list[str]:
        return [f"{self.planner.results}/{file}" for file in files]

    def needs(self, stage: str) -> Callable[[Wildcards], list[str]]:
        return lambda wildcards: self._under_results(list(self._context(stage, wildcards).needs))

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
                spec = self.planner.publish(stage, wildcards.name)
                companions = self.planner.companions(stage, wildcards.name)
            gathered = [f"experiments/{other.name}/{other.product_name}" for other in companions]
            return self._under_results([spec.file, *spec.context.needs, *gathered])

        return inputs

    def everything(self, wildcards: Wildcards) -> list[str]:
        with one_message():
            return self._under_results(self.planner.targets())

    def print_forecast(self) -> None:
        if self.planner.requested:
            print(self.planner.forecast())


@contextmanager
def one_message() -> Iterator[None]:
    """Snakemake would wrap any exception, even SystemExit, in a traceback. It holds no lock yet."""
    try:
        yield
    except FairpipeError as error:
        sys.stdout.flush()
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(1)
