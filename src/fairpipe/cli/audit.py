"""`fairpipe audit`: the metrics and the report for a table of scores. It never imports torch."""

from argparse import Namespace

from fairpipe.cli.flags import names, reading_settings, role_settings
from fairpipe.data.scored import read_scored
from fairpipe.data.table import read_table
from fairpipe.errors import FairpipeError
from fairpipe.reporting.report.answer import findings
from fairpipe.reporting.report.audit import FILES, Audit
from fairpipe.settings.base import parse
from fairpipe.settings.cohort import Cohort, Reading


def audit(arguments: Namespace) -> None:
    folder = arguments.output
    if folder.is_file() or folder.suffix in (".html", ".csv"):
        raise FairpipeError(f"--output must be a folder, not {folder}.")
    if arguments.table.resolve() in [(folder / name).resolve() for name in FILES]:
        raise FairpipeError(f"The audit would replace {arguments.table}. Name another --output.")
    table = read_table(arguments.table, parse(Reading, reading_settings(arguments), "reading"))
    cohort = parse(Cohort, role_settings(arguments, table))
    scores = names(arguments.score, table)
    scored = read_scored(table, cohort, scores, arguments.decision, arguments.threshold)
    evidence, warnings = Audit(arguments.table, cohort, scored, arguments.restricted).write(folder)
    print(scored.reading, *findings(evidence), *(f"Warning: {w}" for w in warnings), sep="\n")
    print(f"Open {folder / 'report.html'}")
