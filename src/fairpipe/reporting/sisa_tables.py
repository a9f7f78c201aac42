"""The tables of the SISA study's supplement."""

from fairpipe.errors import FairpipeError
from fairpipe.reporting import notes
from fairpipe.reporting.columns import PAPER_METRICS, headings, numbers
from fairpipe.reporting.leakage import label_reference, protected, strongest
from fairpipe.reporting.results import Results, over_seeds
from fairpipe.reporting.table import Cell, Table
from fairpipe.settings.experiment import nonempty_subsets, subset_name
from fairpipe.settings.methods import METHODS

COMPARED = ("fatdm", "sisa")


def by_subset(title: str, results: Results, *, probes: bool = False) -> Table:
    """Tables 12 to 16: FATDM against SISA, on each subset of the attributes."""
    shown = results.selected(results.metrics[results.metrics["method"].isin(COMPARED)])
    if shown.empty:
        raise FairpipeError(
            f"This table needs fatdm or sisa among {results.layout.name}'s methods."
        )
    summary = over_seeds(shown, ["subset", "method"], list(PAPER_METRICS))
    names = results.prepared.attribute_names
    rows: list[list[Cell]] = []
    for subset in [*nonempty_subsets(len(names)), ()]:
        label = ", ".join(names[i].replace("_", " ") for i in subset) or "None"
        initials = "".join(names[i][0].upper() for i in subset)
        for method, model in zip(COMPARED, (f"FATDM-{initials}", "SISA"), strict=True):
            if (key := (subset_name(subset, names), method)) in summary.index:
                rows.append([label, model, *numbers(summary.loc[key], PAPER_METRICS)])
    return Table(
        title,
        ["Target sensitive attributes", "Model", *headings(PAPER_METRICS)],
        rows,
        [
            *notes.context_notes(results),
            *notes.gap_notes(results, shown),
            *([_leakage_note(results)] if probes else []),
        ],
    )


def _leakage_note(results: Results) -> str:
    leaks = strongest(protected(results.selected(results.probes)), "auroc")
    means = leaks.groupby("method", sort=False)["auroc"].mean()
    figures = ", ".join(
        f"{METHODS[method].title} {100 * auroc:.1f}" for method, auroc in means.items()
    )
    return (
        "Mean AUROC with which the strongest probe reads the protected attributes from the "
        f"embedding: {figures}. The true label alone gives "
        f"{100 * label_reference(results)['auroc'].mean():.1f}."
    )
