"""The report on scores or decisions that some other model gave."""

from importlib import metadata
from pathlib import Path

from fairpipe.evaluation.evidence import Evidence, by_rows
from fairpipe.evaluation.scored import Scored
from fairpipe.reporting import notes
from fairpipe.reporting.report.page import Opening, Report, Section, render
from fairpipe.settings.cohort import Cohort
from fairpipe.storage import file_digest

REVERSED_BELOW = 0.45


def audit_report(evidence: Evidence, scored: Scored, cohort: Cohort, file: Path | None) -> Report:
    readings = [model.reading for model in scored.models.values()]
    caution = "The figures say nothing of new data if the model was trained on these rows."
    metrics = evidence.metrics[evidence.metrics["method"] == evidence.chosen]
    shown = ["auroc", "score_sd"]
    means = by_rows(metrics, ["method", "variant", "subset", "strength"], shown).reset_index()
    warnings = notes.collapsed(means, means, evidence.names)
    if means["auroc"].mean() < REVERSED_BELOW:
        warnings.append(
            "The scores look reversed: their AUROC is well under 50%. If they are for another "
            "class, name that one with --positive."
        )
    data = f"Data: {file.name if file else 'a DataFrame'}; {len(scored.rows):,} rows."
    provenance = f"Made by fairpipe {metadata.version('fairpipe-workflow')}."
    provenance += f" The table's SHA-256 is {file_digest(file)}." if file else ""
    about = [" ".join([data, notes.target_note(scored.rows, cohort)]), provenance]
    opening = Opening([" ".join([*readings, caution])], warnings)
    return render(evidence, opening, [Section("Data and provenance", about)])
