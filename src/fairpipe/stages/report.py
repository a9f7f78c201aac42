"""Write an experiment's report.html and verdict.json."""

from pathlib import Path

from fairpipe.evaluation.results import Results
from fairpipe.evaluation.training import training_of
from fairpipe.reporting.report.experiment import experiment_report
from fairpipe.specs import ReportSpec


def run(spec: ReportSpec, results: Path) -> list[Path]:
    (layout,) = spec.experiments
    found = Results(layout, results)
    return experiment_report(found, training_of(found)).write(results / layout.folder)
