"""Holds every job's key and results to the versions in fairpipe/versions.py.

Results that change under an old version would leave users with stale runs, and keys that change
without a new one would throw their runs away. Run this file (`make record`) to record both anew.
"""

import gzip
import hashlib
import json
import os
import re
import shutil
import sys
import tarfile
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml
from PIL import Image
from safetensors.numpy import load_file

from fairpipe.data.outputs import read_index, read_outputs
from fairpipe.decisions.rule import Rule
from fairpipe.plan import edits
from fairpipe.plan.planner import Planner
from fairpipe.project import PROJECT
from fairpipe.settings.methods import METHODS
from fairpipe.stages.runner import run_job

ARCHIVE = Path(__file__).with_name("format1.tar.xz")
RECORD = Path(__file__).with_name("recorded_results.json")

# By label, as a share of the values' size, or of 1 if they are smaller. The first match counts.
# Each is several times what CPUs with other instructions were seen to differ by.
TOLERANCES = {
    "evaluate dial": 0.08,  # rounding moves where L-BFGS stops, by a decision or two
    "translate stargan": 0.03,
    "(grown|scored): (grow|evaluate)": 0.02,  # room for rounding to move a split
    "flat: probe": 0.02,  # rounding swaps two of its few rows' ranks
    "(scans|turned): (train|embed)": 3e-3,  # convolutions
    "": 2e-4,
}

GROWN = ("trees", "score")
KEYS = ["variant", "subset", "strength", "part", "site"]
# The target and an attribute of each dataset that has a stand-in.
STAND_INS = {
    "mimic": ({"column": "edema", "levels": {"absent": [0], "present": [1]}}, "gender"),
    "yaleb": ("person", "light"),
    "cifar10": ("alive", "class"),
    "cifar100": ("coarse", "fine"),
    "celeba": ("attractive", "male"),
    "facet": ("class", "gender"),
}
# Settings that lead into code which the defaults never run.
VARIANTS = {
    "fatdm": {"algorithm": {"form": "algorithm"}},
    "sisa": {"algorithm": {"form": "algorithm"}, "sampled": {"pairs": "sampled"}},
    "odfr": {"adversarial": {"adversarial": True, "priors": "shared", "lambda_e": 1}},
    "dial": {"parity": {"criterion": "demographic_parity"}},
}


def unpack(folder):
    """The project that the first release built, with the files' times that Snakemake judges by."""
    with tarfile.open(ARCHIVE) as tar:
        times = {member: int(member.pax_headers["mtime"].replace(".", "")) for member in tar}
        # On a machine whose clock is behind, new files would pass for older than the stored ones.
        ahead = max(0, max(times.values()) - time.time_ns())
        for member, nanoseconds in times.items():
            file = folder / member.name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(tar.extractfile(member).read())
            os.utime(file, ns=(nanoseconds - ahead,) * 2)
    return folder


def built_in_methods():
    return [name for name, entry in METHODS.items() if not entry.plugin]


def experiments():
    """Those that run in full, which add to the stored ones, and those that stop before training."""
    stored = yaml.safe_load(Path("my.yaml").read_text())["experiments"]
    visits, scans, turned, flat = (stored[name] for name in ("visits", "scans", "turned", "flat"))
    visits["translator"] = {}  # so that its translations are stored
    trees = visits["methods"].pop("trees")  # the stored ones are of a kind that is no longer grown
    networks = [name for name in built_in_methods() if name not in GROWN]
    visits["methods"] = {name: {} for name in networks} | visits["methods"]
    visits["methods"]["ffvae"] = {}  # the stored one never learned
    for method, variants in VARIANTS.items():
        visits["methods"][method] = visits["methods"][method] | {"variants": variants}
    flat["probes"] = {"kinds": ["linear", "mlp", "trees", "paper"]}
    grades = visits | {
        "target": {"column": "proxy", "bins": [0.5, 2.5]},  # three classes, which go with sex
        "sensitive": ["sex"],
        "features": ["sex", "signal_1", "drift"],
        "methods": {"erm_f": {}, "dial": {"members": 2}},
    }
    full = {"visits": visits, "grades": grades, "scans": scans, "turned": turned, "flat": flat}
    by_site = {"held_out": {"folds": 2}, "store_embeddings": False, "sensitive": ["sex"]}
    on_trees = {"trees": trees, "dial": trees | {"base": "trees"}}
    full["grown"] = visits | by_site | {"methods": on_trees}
    full["many_grown"] = grades | by_site | {"methods": on_trees}
    full["scored"] = full["grown"] | {
        "score": "signal_1",
        "policy": {"criterion": "impact_ratio", "operating_point": {"flag_rate": 0.3}},
        "methods": {"score": {}, "dial": trees | {"base": "score"}},
    }

    short = {"ramps": visits | {"ramps": 3, "methods": {"erm": {}}}}
    for generator, base in (("paper", scans), ("turning", turned)):
        stargan = scans["translator"]["stargan"] | {"generator": generator, "residual_blocks": 1}
        translator = {"kind": "stargan", "stargan": stargan}
        short[f"{generator}_gan"] = base | {"translator": translator, "methods": {"dirt": {}}}
    for dataset, (target, attribute) in STAND_INS.items():
        short[f"drawn_{dataset}"] = {
            "dataset": dataset,
            "stand_in_rows": 60,
            "images": {"size": 8},
            "target": target,
            "sensitive": [attribute],
            "methods": {"erm": {}},
        }
    return full, short


def plan(results, only):
    """The planner's jobs, and those to guard under labels that owe nothing to its wording."""
    full, short = experiments()
    wanted = {name: x for name, x in (full | short).items() if name.startswith(only.split(":")[0])}
    planner = Planner({"hardware": "cpu", "experiments": wanted}, PROJECT / "config", results)
    labelled = {}

    def job(folder):
        return planner.jobs.spec(f"{folder}/spec.json")

    for name in wanted:
        layout = planner.layout(name)
        prepare = job(layout.prepared)
        jobs = {spec.stage: spec for spec in (*planner.jobs.needed_by(prepare), prepare)}
        if not layout.stand_in:
            jobs["split"] = job(layout.splits[0])
        if name == "visits":
            jobs["split for export"] = job(planner.layout(name, "erm").splits[0])
        for translator in map(job, layout.translators):
            role = "G^s" if translator.preserves else "G"
            jobs[f"translate {translator.kind} {role}"] = translator
        for result in layout.results if name in full else ():
            task = f"{result.method} ({' '.join(result.variants)})".removesuffix(" (default)")
            for run in map(job, result.runs):
                subset = getattr(run, "subset", None)
                jobs[f"{run.stage} {task}" + (f" for {list(subset)}" if subset else "")] = run
            jobs[f"{job(result.embedded).stage} {task}"] = job(result.embedded)
            # Convolutions differ between CPUs by enough to swap two rows' ranks.
            if not layout.settings.has_image_inputs:
                jobs[f"evaluate {task}"] = job(result.evaluated)
            if layout.settings.store_embeddings:
                jobs[f"probe {task}"] = job(result.probed)
        labelled |= {f"{name}: {task}": spec for task, spec in jobs.items()}
    return planner.jobs, {label: x for label, x in labelled.items() if label.startswith(only)}


def observe(only=""):
    """Today's key, versions and results of each job whose label starts with `only`."""
    with TemporaryDirectory() as folder, chdir(unpack(Path(folder))):
        results = Path("results")
        _, fresh = plan(Path("empty"), only)
        jobs, labelled = plan(results, only)
        chains = {label: [*jobs.behind([job]), job] for label, job in labelled.items()}
        in_order = {job.file: job for chain in chains.values() for job in chain}
        jobs.write(in_order.values())
        summaries = {file: redo(job, results) for file, job in in_order.items()}
    return {
        label: {
            "key": fresh[label].key,
            "versions": {name: v for job in chain for name, v in job.versions.items()},
            "results": summaries[chain[-1].file],
        }
        for label, chain in chains.items()
    }


def redo(job, results):
    """Later jobs go on reading the release's files, so that rounding cannot build up in stages."""
    folder, aside = results / job.folder, results / "aside"
    if is_stored := (results / job.record).exists():
        folder.rename(aside)
        folder.mkdir()
        shutil.copy(aside / "spec.json", folder)
    run_job(job, results)
    summary = {part: sketch(values) for part, values in RESULTS[job.stage](job, results)}
    if is_stored:
        shutil.rmtree(folder)
        aside.rename(folder)
    return summary


def sketch(values):
    """Text becomes a digest. Numbers become their count, their size and two weighted sums."""
    if isinstance(values, list):
        values = np.concatenate([np.ravel(piece) for piece in values])
    if isinstance(values, str) or np.asarray(values).dtype.kind not in "biuf":
        text = values if isinstance(values, str) else "\n".join(map(str, values))
        return hashlib.sha256(text.encode()).hexdigest()[:8]
    numbers = np.nan_to_num(np.ravel(values).astype(float), nan=-1, posinf=2, neginf=-2)
    # Weights without a pattern, so that changes do not cancel, and of length 1, so that the sums
    # move about as far as a typical value does.
    weights = np.cos(np.outer([1, 2], np.arange(1, len(numbers) + 1) ** 2))
    sums = weights @ numbers / np.linalg.norm(weights, axis=1)
    return [len(numbers), *np.round([np.sqrt(np.mean(numbers**2)), *sums], 6).tolist()]


def _stand_in(job, results):
    folder = results / job.folder / "files"
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    pixels, tables = [], []
    for file in files:
        if {".jpg", ".pgm"} & set(file.suffixes):
            with Image.open(file) as image:
                pixels.append(np.asarray(image))
        elif file.suffix == ".bin":
            pixels.append(np.fromfile(file, np.uint8))
        else:
            content = file.read_bytes()
            tables.append((gzip.decompress(content) if file.suffix == ".gz" else content).decode())
    yield "names", " ".join(file.relative_to(folder).as_posix() for file in files)
    yield "tables", "".join(tables)
    yield "pixels", pixels


def _prepare(job, results):
    for name, column in pd.read_parquet(results / job.product).items():
        levels = list(column.cat.categories) if column.dtype == "category" else []
        yield name, str([levels, column.tolist()])
    yield "inputs", np.load(results / job.folder / "inputs.npy")


def _split(job, results):
    yield "split", pd.read_parquet(results / job.product)["split"]
    if (inputs := results / job.folder / "inputs.npy").exists():
        yield "inputs", np.load(inputs)


def _translate(job, results):
    yield "translations", np.load(results / job.folder / "translations.npy")


def _train(job, results):
    """By outputs, since Adam turns rounding into whole steps of weights that have no effect."""
    import torch  # which takes seconds, and the first stages do without

    from fairpipe.data.prepared import Fold
    from fairpipe.training.models import load_models, predict, served_subsets

    inputs, found = Fold.open(results, job.split).inputs, {}
    for model in load_models(results / job.folder):
        for subset, _ in served_subsets(job.method, model.problem):
            torch.manual_seed(0)  # for the methods that sample their embeddings
            outputs, embeddings = predict(model, inputs, np.arange(len(inputs)), subset)
            for name, values in (outputs | embeddings).items():
                found.setdefault(name, []).append(values)
    return found.items()


def _embed(job, results):
    found = {}
    for entry in json.loads((results / job.product).read_bytes())["entries"]:
        for name, values in sorted(load_file(results / job.folder / entry["file"]).items()):
            found.setdefault(name.partition(".")[2], []).append(values)
    for name, pieces in found.items():
        are_rows = pieces[0].dtype.kind == "i"
        yield name, str([piece.tolist() for piece in pieces]) if are_rows else pieces


def _probe(job, results):
    return pd.read_parquet(results / job.product).items()


def _evaluate(job, results):
    metrics = pd.read_parquet(results / job.product)
    yield "rows", metrics[KEYS[:-1]].to_csv(index=False)
    yield from metrics.drop(columns=KEYS, errors="ignore").items()
    if rules := json.loads((results / job.folder / "rules.json").read_bytes())["rules"]:
        yield "decisions", list(_decisions(job, results, rules))
    else:
        yield "decisions", pd.read_parquet(results / job.folder / "predictions.parquet")["decision"]


def _decisions(job, results, rules):
    folder = results / job.embedded
    audited = [entry for entry in read_index(folder) for _ in entry.audited]
    for entry, fitted in zip(np.repeat(audited, len(rules) // len(audited)), rules, strict=True):
        outputs = read_outputs(folder / entry.file, entry, "test")
        yield Rule.model_validate(fitted["rule"]).decide(outputs)[1]


RESULTS = {
    "stand_in": _stand_in,
    "prepare": _prepare,
    "split": _split,
    "translate": _translate,
    "train": _train,
    "embed": _embed,
    "grow": _embed,
    "probe": _probe,
    "evaluate": _evaluate,
}


def deviation(then, now):
    if isinstance(then, list) and isinstance(now, list) and then[0] == now[0]:
        return np.abs(np.subtract(then, now)).max() / max(then[1], 1)
    return 0 if then == now else np.inf


def tolerance(label):
    return next(share for pattern, share in TOLERANCES.items() if re.search(pattern, label))


def faults(recorded, today):
    """What no recording may paper over. A part that is new in a job's results is no change."""
    found = []
    for label in (label for label in today if label in recorded):
        then, now = recorded[label], today[label]
        changed = [
            part
            for part, values in then["results"].items()
            if deviation(values, now["results"].get(part)) > tolerance(label)
        ]
        if any(v > then["versions"].get(name, 1) for name, v in now["versions"].items()):
            if now["key"] == then["key"]:
                found.append(f"{label}: a version rose, but it does not enter this job's key.")
        elif changed:
            found.append(
                f"{label}: its results changed ({', '.join(changed)}), so users would keep stale "
                "runs. Undo that, or raise the version of the first stage that changed in "
                "src/fairpipe/versions.py and run `make record`."
            )
        elif now["key"] != then["key"]:
            found.append(
                f"{label}: its key changed while no version rose, so users would lose their runs. "
                "After an edit that changes no result, run `make record`. A new setting must "
                "stay out of the key while it means the old behaviour."
            )
    return found


def check(file=RECORD, only=""):
    """Why CI should fail. Empty if it should not."""
    recorded, today = json.loads(file.read_bytes()), observe(only)
    # Until it is recorded again, a job with a new version could change unnoticed.
    return faults(recorded, today) + [
        f"{label}: it is new, gone or at another version. Run `make record`."
        for label in today | recorded
        if label.startswith(only)
        and today.get(label, {}).get("versions") != recorded.get(label, {}).get("versions")
    ]


def record(file=RECORD, only=""):
    """Record today's code, or change nothing and give the reasons for refusing."""
    recorded, definitions = json.loads(file.read_bytes()), edits.RECORD.read_bytes()
    refused = True
    try:
        edits.record()  # first, since an edit is part of the keys until it is recorded
        today = observe(only)
        if refused := faults(recorded, today):
            return refused
    finally:
        if refused:
            edits.RECORD.write_bytes(definitions)
    for label, now in today.items():
        # The old figures stay, or changes within the tolerance could add up over recordings.
        if (then := recorded.get(label)) and then["versions"] == now["versions"]:
            now["results"] |= then["results"]
    kept = {label: then for label, then in recorded.items() if not label.startswith(only)}
    lines = [f"{json.dumps(label)}: {json.dumps(job)}" for label, job in (kept | today).items()]
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return []


if __name__ == "__main__":
    os.environ.update(CUDA_VISIBLE_DEVICES="", OMP_NUM_THREADS="1")  # before torch is imported
    if reasons := record():
        sys.exit("\n".join([*reasons, "Nothing was recorded."]))
