"""What a check finds at a new site, whether or not its rows have labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fairpipe.evaluation.evidence import Evidence
from fairpipe.evaluation.verdict import Site, Verdict, Worst
from fairpipe.fairness.verdict import Answer


@dataclass(frozen=True)
class InputChange:
    column: str
    moved: float
    """The share of the rows that would have to change for it to look as it did in training."""
    has_shifted: bool
    outside: float
    """The share of the rows that lie outside the training range, from `low` to `high`."""
    low: float | None
    high: float | None
    has_left_range: bool


@dataclass(frozen=True)
class SiteCheck:
    decided: Evidence
    """Of every row. The decisions stand in for labels, so only figures that need none are true."""
    labelled: Evidence | None
    """Of the rows that have a label."""
    inputs: Sequence[InputChange]
    tested: Sequence[Site]
    """The sites at which the model was tested when it was made."""
    tested_verdict: str | None
    tested_flag_rate: float | None
    cautions: Sequence[str]

    @cached_property
    def verdict(self) -> Verdict:
        """Without labels a model can be shown to fail a parity, but never to beat guessing."""
        if self.labelled:
            return self.labelled.verdict
        found, criterion = self.decided.verdict, self.decided.policy.criterion
        needs_labels = any(
            rate.among is not None or rate.decided is None
            for rate in criterion.rates_for(self.decided.classes)
        )
        unknown: dict[str, Any] = {"gap": None, "low": 0.0, "high": 1.0} if needs_labels else {}

        def told(verdict: Answer) -> Answer:
            return "fail" if verdict == "fail" and not needs_labels else "cannot_tell"

        return replace(
            found,
            verdict=told(found.verdict),
            worst=Worst(**unknown) if needs_labels else found.worst,
            sites=[replace(site, verdict=told(site.verdict), **unknown) for site in found.sites],
            beats_guessing=False,
            shortfall=None,
        )
