"""Write an experiment's report.html."""

from pathlib import Path

from fairpipe.evaluation.results import Results
from fairpipe.reporting.report.experiment import experiment_report
from fairpipe.specs import ReportSpec
from fairpipe.storage import write_text


def run(spec: ReportSpec, results: Path) -> None:
    (layout,) = spec.experiments
    write_text(results / layout.folder / "report.html", experiment_report(Results(layout, results)))
