"""Write an experiment's table.md."""

from pathlib import Path

from fairpipe.evaluation.results import Results
from fairpipe.reporting.comparison import comparison
from fairpipe.specs import CompareSpec
from fairpipe.storage import write_text


def run(spec: CompareSpec, results: Path) -> None:
    (layout,) = spec.experiments
    write_text(results / layout.folder / "table.md", comparison(Results(layout, results)))
