"""An experiment's report: the recommendation, and the sections that only training can fill."""

import base64
from dataclasses import replace

import pandas as pd
from markupsafe import Markup

from fairpipe.errors import listing
from fairpipe.evaluation.intervals import site_name
from fairpipe.evaluation.results import PICKED, Results
from fairpipe.fairness.selection import pick
from fairpipe.reporting import comparison, notes
from fairpipe.reporting.report import answer
from fairpipe.reporting.report.evidence import Evidence
from fairpipe.reporting.report.page import Opening, Section, render
from fairpipe.reporting.table import Cell, Table
from fairpipe.settings.evaluation import Selection
from fairpipe.settings.methods import METHODS
from fairpipe.storage import read_json

SAYS_LITTLE = 0.65
"""A probe's AUROC for an attribute."""


def experiment_report(results: Results) -> str:
    settings = results.layout.settings
    methods = list(results.variants)
    baseline = "erm" if "erm" in methods else methods[0]
    metrics = results.metrics.merge(results.selection, "left", PICKED, indicator="picked")
    evidence = Evidence(
        title=notes.titled(settings.title, [results]),
        rows=results.prepared.rows,
        attributes=results.prepared.attribute_names,
        names={method: METHODS[method].title for method in methods},
        chosen=_recommended(results, results.validation) or baseline,
        baseline=baseline,
        metrics=metrics.assign(picked=metrics["picked"] == "both").query("subset != 'none'"),
        outputs=results.selected_predictions,
        min_cell_rows=settings.evaluation.min_cell_rows,
        restricted=settings.is_restricted,
        yardsticks=frozenset(methods) - set(settings.exportable),
    )
    sections = [
        *([_transfer(results, evidence)] if settings.splits.validation else []),
        *([_probes(results)] if settings.store_embeddings else []),
        *([_translators(results)] if results.layout.translators else []),
        Section("Data, and rows dropped", [notes.data_note(results), notes.protocol_note(results)]),
        _provenance(results),
    ]
    return render(evidence, _opening(results, evidence), sections)


def _recommended(results: Results, validation: pd.DataFrame) -> str | None:
    settings = results.layout.settings
    usable = results.selected(validation[validation["method"].isin(settings.exportable)])
    if usable["balanced_accuracy"].isna().all():
        return None
    rule = Selection(rule="smallest_gap_within", accuracy_loss=settings.report.accuracy_loss)
    return pick(usable, rule, "method")


def _opening(results: Results, evidence: Evidence) -> Opening:
    settings, chosen = results.layout.settings, evidence.chosen
    name, loss = evidence.names[chosen], 100 * settings.report.accuracy_loss
    validation = results.validation
    if len(settings.exportable) < 2:
        reason = ["There was no other method to choose."]
    elif not settings.splits.validation:
        reason = ["With no validation rows, nothing could be chosen. This is the baseline."]
    elif validation["eo_gap"].isna().all():
        reason = ["The validation rows are too few to measure a gap, so accuracy alone chose it."]
    else:
        reason = [
            f"On source validation rows it has the smallest gap of the methods within {loss:g} "
            "points of the best balanced accuracy."
        ]
    if results.has_choice(chosen):
        reason.append(f"They also set it to {comparison.picked_points(results, chosen)}.")
    where = "sites that it never saw" if settings.domain else "test rows from the same sites"
    target = notes.target_note(results.prepared.rows, settings)
    reason = [" ".join([*reason, f"The figures below are from {where}.", target])]

    warnings = [
        *_instability(results, evidence),
        *_other_aims(results, evidence),
        *notes.warnings(results, evidence.picked),
        *_blind_spots(results, evidence),
    ]
    commands = _commands(results, chosen) if settings.exportable else None
    headline = f"Use {name}."
    if evidence.compares and answer.against_baseline(evidence, chosen) != "smaller":
        baseline = evidence.names[evidence.baseline]
        headline = f"Validation picks {name}, but it is not clearly fairer than {baseline}."
    return Opening(headline, reason, warnings, commands)


def _commands(results: Results, method: str) -> str:
    """The final model picks a strength of its own, so the one that was tested is stated."""
    model = f"results/{results.layout.folder}/models/{method}"
    strength = results.selection.set_index("method").loc[[method], "strength"].median()
    flag = "" if pd.isna(strength) else f" --strength {strength:g}"
    return (
        f"fairpipe run {model}  # builds the model, or brings it up to date\n"
        f"fairpipe predict {model} NEW_ROWS{flag} -o out.csv"
    )


def _instability(results: Results, evidence: Evidence) -> list[str]:
    """Each held-out site is a source in the other folds, and so has a say in the overall choice."""
    others = [
        f"without the rows of site {site}, validation picks {evidence.names[other]}"
        for site, rows in results.validation.groupby("held_out")
        if (other := _recommended(results, rows)) and other != evidence.chosen
    ]
    if not others:
        return []
    return [
        f"The choice is unstable: {'; '.join(others)}. Such a site's rows had a say in the choice, "
        "so its figures may flatter it."
    ]


def _other_aims(results: Results, evidence: Evidence) -> list[str]:
    return [
        f"{evidence.names[method]} aims at demographic parity, but this report's gaps and verdicts "
        "are about equalized odds. Judge it by the column 'Parity gap'."
        for method, variants in results.variants.items()
        if variants.gap == "dp_gap"
    ]


def _blind_spots(results: Results, evidence: Evidence) -> list[str]:
    """The attributes with a gap left that the models' view of the inputs hardly reveals."""
    if not results.layout.settings.store_embeddings:
        return []
    probes = results.probes.groupby(["predicts", "method", "variant", "probe"])["auroc"].mean()
    revealed = probes.groupby("predicts").max()
    gaps = evidence.picked[evidence.picked["method"] == evidence.chosen]
    gaps = gaps.groupby("subset")[["eo_gap", "eo_gap_floor"]].mean()
    hidden = [
        name
        for name in evidence.attributes
        if revealed[name] < SAYS_LITTLE
        and gaps.loc[name, "eo_gap"] > 2 * gaps.loc[name, "eo_gap_floor"]
    ]
    if not hidden:
        return []
    return [
        f"The inputs say little about {listing(hidden)}: no probe reaches an AUROC of "
        f"{SAYS_LITTLE:.0%}. A model that decides without the attribute can then close its gap "
        "only by becoming less accurate for everyone."
    ]


def _transfer(results: Results, evidence: Evidence) -> Section:
    shown = ["balanced_accuracy", "eo_gap", "eo_gap_floor"]
    source, held_out = (
        rows[rows["subset"] != "none"].groupby("method")[shown].mean()
        for rows in (results.selected(results.validation), evidence.picked)
    )
    rows: list[list[Cell]] = [
        [
            evidence.label(method),
            *(answer.percent(side.loc[method, n]) for n in shown for side in (source, held_out)),
        ]
        for method in evidence.names
    ]
    headings = ("Balanced accuracy", "Gap", "Floor")
    header = ["Method", *(f"{h}, {side}" for h in headings for side in ("source", "held out"))]
    note = "Thresholds are fitted on the source figures' rows, which flatters them a little."
    return Section("Source against held-out", tables=[Table("", header, rows, [note])])


def _probes(results: Results) -> Section:
    text = (
        "Fresh classifiers try to read each attribute from a model's inner representation. An "
        "AUROC of 50 means that they find nothing. Fair decisions do not need it to be hidden."
    )
    table = replace(comparison.leakage(results), title="Every attribute and method")
    return Section("What probes recover", [text], folded=[table])


def _translators(results: Results) -> Section:
    table = comparison.translators(results)
    table = replace(table, header=table.header[:-1], rows=[row[:-1] for row in table.rows])
    if results.layout.settings.is_restricted:
        return Section(
            "Translators", ["Samples are withheld: the data is restricted."], tables=[table]
        )
    sheets = [
        (
            Markup(
                '<img alt="Real images and translations" src="data:image/png;base64,{}">'
            ).format(base64.b64encode((results.root / row.samples).read_bytes()).decode()),
            f"{row.held_out} held out, preserving {row.preserves}",
        )
        for row in results.translators.itertuples()
        if row.samples
    ]
    return Section("Translators", figures=sheets, tables=[table])


def _provenance(results: Results) -> Section:
    layout = results.layout
    prepared = read_json(results.root / layout.prepared / "run.json")
    rows: list[list[Cell]] = []
    for result in layout.results:
        for run in result.runs:
            record = read_json(results.root / run / "run.json")
            about = [METHODS[result.method].title, site_name(result.held_out), str(result.seed)]
            timing = [record["device"], f"{record['seconds']:.0f}", record["finished"]]
            rows.append([*about, *timing, run])
    header = ["Method", "Held out", "Seed", "Device", "Seconds", "Finished", "Folder"]
    settings: list[list[Cell]] = [
        [METHODS[method].title, name, ", ".join(f"{key} {value}" for key, value in point)]
        for method, variants in results.variants.items()
        for name, point in variants.settings.items()
    ]
    digests = ", ".join(f"{name} {digest}" for name, digest in prepared["digests"].items())
    versions = ", ".join(f"{name} {version}" for name, version in record["versions"].items())
    text = [notes.scale_note(results), notes.selection_note(results), f"Versions: {versions}."]
    return Section(
        "Provenance",
        [*text, *([f"Digests of the data: {digests}."] if digests else [])],
        folded=[
            Table("Settings", ["Method", "Variant", "Settings"], settings),
            Table("Training runs", header, rows),
        ],
    )
