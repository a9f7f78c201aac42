"""Write an experiment's report.html and verdict.json."""

from pathlib import Path

from fairpipe.evaluation.experiment import experiment_evidence
from fairpipe.evaluation.results import Results
from fairpipe.reporting.report.experiment import experiment_report
from fairpipe.specs import ReportSpec


def run(spec: ReportSpec, results: Path) -> list[Path]:
    (layout,) = spec.experiments
    found = Results(layout, results)
    return experiment_report(found, experiment_evidence(found)).write(results / layout.folder)
