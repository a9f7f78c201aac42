"""Write one of the papers' tables or figures, in each of its formats."""

from pathlib import Path
from pkgutil import resolve_name

from fairpipe.evaluation.results import Results
from fairpipe.reporting.csv import write_csv
from fairpipe.reporting.notes import titled
from fairpipe.reporting.style import styled
from fairpipe.reporting.table import Table
from fairpipe.specs import ViewSpec
from fairpipe.storage import atomic, write_text
from fairpipe.studies.views import VIEWS


@styled()
def run(spec: ViewSpec, results: Path) -> None:
    view = VIEWS[spec.name]
    experiments = [Results(layout, results) for layout in spec.experiments]
    build = resolve_name(view.location)
    built = build(titled(view.title, experiments), *experiments, **view.options)
    if isinstance(built, Table):
        write_csv(built.frame(), results / "tables" / f"{spec.name}.csv")
        write_text(results / "tables" / f"{spec.name}.tex", built.latex())
        write_text(results / "tables" / f"{spec.name}.md", built.markdown())
    else:
        for suffix in ("pdf", "png"):
            with atomic(results / "figures" / f"{spec.name}.{suffix}") as scratch:
                built.savefig(scratch, dpi=200, bbox_inches="tight")
