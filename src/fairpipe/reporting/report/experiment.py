"""An experiment's report: the recommendation, and the sections that only training can fill."""

import base64
from dataclasses import replace
from pathlib import Path

import pandas as pd
from markupsafe import Markup
from PIL import Image

from fairpipe.errors import listing
from fairpipe.evaluation.results import Results
from fairpipe.evaluation.training import SAYS_LITTLE, TRANSFERRED, Training
from fairpipe.reporting import comparison, notes
from fairpipe.reporting.report import adaptation, answer
from fairpipe.reporting.report.page import Opening, Report, Section, render
from fairpipe.reporting.report.words import gap_figure, mid_sentence, percent
from fairpipe.reporting.table import Cell, Table
from fairpipe.settings.methods import METHODS
from fairpipe.storage import read_json, reading


def experiment_report(results: Results, training: Training) -> Report:
    settings, evidence = results.layout.settings, training.evidence
    sections = [
        *([adaptation.section(training.adaptation, evidence)] if training.adaptation else []),
        *([_transfer(training)] if settings.splits.validation else []),
        *([] if training.probes is None else [_probes(results, training.probes)]),
        *([_translators(results)] if results.layout.translators else []),
        Section("Data, and rows dropped", [notes.data_note(results), notes.protocol_note(results)]),
        _provenance(results),
    ]
    return render(evidence, _opening(results, training), sections)


def _opening(results: Results, training: Training) -> Opening:
    evidence = training.evidence
    settings, chosen = results.layout.settings, evidence.chosen
    ((_, variant, strength),) = results.choices.query("method == @chosen").itertuples(index=False)
    point = comparison.point_name(variant, strength)
    name = mid_sentence(evidence.names[chosen]) + (f" ({point})" if point else "")
    lead = f"Use {name}." if evidence.verdict.verdict == "pass" else f"The verdict is about {name}."
    where = "sites that it never saw" if settings.domain else "test rows from the same sites"
    about = [
        lead,
        _reason(results),
        f"It was judged on all the attributes, with the rule that `predict` applies by default, "
        f"on {where}.",
        notes.target_note(results.prepared.rows, settings),
    ]
    if evidence.binary and settings.splits.validation:
        about.append(f"Its threshold was set on source rows, {evidence.policy.point.words}.")
    if training.pools_folds:
        about.append(
            "The method and its strength were chosen on the source figures of all folds together, "
            "so each tested site had a small say in that choice, though none in its own model."
        )
    if evidence.baseline == "score":
        about.append("The baseline is your model: its own scores, with a threshold set likewise.")
    if len(settings.seeds) > 1:
        about.append(f"Like the model folder, it is the model of seed {settings.seeds[0]}.")
    warnings = [
        *answer.nothing_helped(evidence),
        *_instability(training),
        *notes.warnings(results, evidence.picked),
        *_blind_spots(training),
    ]
    folder = f"results/{results.layout.folder}/models/{chosen}"
    plugin = f" --plugin {folder}/plugin.py" if METHODS[chosen].plugin else ""
    commands = (
        f"fairpipe run {folder}  # builds the model, or brings it up to date\n"
        f"fairpipe predict {folder} NEW_ROWS{plugin} -o out.csv"
    )
    model = {
        "method": chosen,
        "variant": variant,
        "strength": None if pd.isna(strength) else strength,
    }
    return Opening([" ".join(about)], warnings, commands if settings.exportable else None, model)


def _reason(results: Results) -> str:
    settings = results.layout.settings
    if len(settings.exportable) < 2:
        return "There was no other method to choose."
    if not settings.splits.validation:
        return "With no validation rows, nothing could be chosen. This is the baseline."
    if results.validation["gap"].isna().all():
        return "The validation rows are too few to measure a gap, so accuracy alone chose it."
    among = "that come nearest to passing, and are " if settings.policy else ""
    return (
        f"On source validation rows it has the smallest gap of the methods {among}within "
        f"{100 * settings.report.accuracy_loss:g} points of the best accuracy."
    )


def _instability(training: Training) -> list[str]:
    others = [
        f"without the rows of site {site}, validation picks {training.evidence.names[other]}"
        for site, other in training.other_picks.items()
    ]
    if not others:
        return []
    return [
        f"The choice is unstable: {'; '.join(others)}. Such a site's rows had a say in the choice, "
        "so its figures may flatter it."
    ]


def _blind_spots(training: Training) -> list[str]:
    if not (hidden := training.blind_spots):
        return []
    return [
        f"The inputs say little about {listing(hidden)}: from them, neither a linear model nor "
        f"trees reach an AUROC of {SAYS_LITTLE:.0%}. A model that decides without the attribute "
        "can then close its gap only by becoming less accurate for everyone."
    ]


def _transfer(training: Training) -> Section:
    evidence, scale = training.evidence, training.evidence.policy.criterion.scale
    rows: list[list[Cell]] = [
        [
            evidence.label(method),
            *(
                percent(value) if name == "balanced_accuracy" else gap_figure(value, scale)
                for name in TRANSFERRED
                for value in training.transfer.loc[method, (slice(None), name)]
            ),
        ]
        for method in evidence.names
    ]
    headings = ("Balanced accuracy", f"Mean {scale.noun}", "Floor")
    header = ["Method", *(f"{h}, {side}" for h in headings for side in ("source", "held out"))]
    note = "Thresholds are fitted on the source figures' rows, which flatters them a little."
    return Section("Source against held-out", tables=[Table("", header, rows, [note])])


def _probes(results: Results, probes: pd.DataFrame) -> Section:
    text = (
        "Fresh classifiers try to read each attribute from a model's inner representation. An "
        "AUROC of 50 means that they find nothing. Fair decisions do not need it to be hidden."
    )
    table = replace(comparison.leakage(results, probes), title="Every attribute and method")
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
            ).format(_encoded(results.root / row.samples)),
            f"{row.held_out} held out, preserving {row.preserves}",
        )
        for row in results.translators.itertuples()
        if row.samples
    ]
    return Section("Translators", figures=sheets, tables=[table])


def _encoded(sheet: Path) -> str:
    with reading(sheet, OSError, SyntaxError), Image.open(sheet) as image:
        image.verify()
    return base64.b64encode(sheet.read_bytes()).decode()


def _provenance(results: Results) -> Section:
    layout = results.layout
    prepared = read_json(results.root / layout.prepared / "run.json")
    rows: list[list[Cell]] = []
    for result in layout.results:
        for run in result.runs:
            record = read_json(results.root / run / "run.json")
            about = [METHODS[result.method].title, result.held_out or "-", str(result.seed)]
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
