"""Stores a small project as a release builds it, for the tests of later versions to open.

Check the release out, `make install` there, and run this file with that checkout's Python:

    PYTHONPATH=tests RELEASE/.venv/bin/python tests/upgrade/make_archive.py NEW.tar.xz

It takes ten minutes or more. Never make an archive again with later code: its worth is
that the release wrote it. Keep the checkout under /tmp, since Snakemake records its path.
"""

import lzma
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml
from tiny import SMALL_STARGAN, draw_images, fairpipe, planted_table

from fairpipe.settings.methods import METHODS

RUN = [sys.executable, "-c", "from fairpipe.cli.main import main; main()", "run"]
BULK = (".snakemake/log", ".snakemake/iocache", "results/logs", "results/cache")

# Weights and embeddings do not compress, so everything is as narrow as still learns.
SHARED = {
    "splits": {"validation": 0.3, "min_domain_rows": 20},
    "evaluation": {"min_cell_rows": 3, "shuffles": 10},
    "store_embeddings": False,
}
TRAINING = {"epochs": 2, "batch_size": 32, "width": 12, "learning_rate": 0.02}
VISITS = SHARED | {
    "table": "visits.csv",
    "target": {"column": "outcome", "positive": [1]},
    "sensitive": ["sex", {"column": "age", "bins": [50]}],
    "domain": "site",
    "group": "patient",
    "held_out": ["west"],
    "features": ["signal_1", "proxy", "drift", "ward"],
    "training": TRAINING | {"hidden": [6]},
    "translator": {"disk_budget_gb": 0},
    "methods": {method: {} for method in METHODS}
    | {
        # Its discriminator takes 90 KB at any width. Left unmoved, all its copies compress to one.
        "ffvae": {"learning_rate": 1e-20},
        "odfr": {
            "width": 3,
            "target_hidden": [8],
            "sensitive_hidden": [8],
            "keep": "last",
            "lambda_e": [0.2, 0.8],
        },
        "dial": {"strengths": [0, 0.3, 1], "members": 3},
        "trees": {"rounds": 4, "leaves": 4},
    },
}
SCANS = SHARED | {
    "table": "scans.csv",
    "images": {"column": "file", "root": "images", "size": 8, "colour": "grey"},
    "target": {"column": "outcome", "positive": [1]},
    "sensitive": ["sex"],
    "domain": "site",
    "held_out": ["west"],
    "training": TRAINING | {"encoder": "cnn", "hidden": [2, 4], "shift": 1},
    "translator": {"stargan": SMALL_STARGAN | {"channels": 2, "steps": 4, "learning_rate": 0.002}},
    "methods": {"dirt": {}, "dial": {"strengths": [0, 1], "members": 2}},
}
EXPERIMENTS = {
    "visits": VISITS,
    "sites": VISITS
    | {"held_out": ["south", "west"], "methods": {"dial": VISITS["methods"]["dial"]}},
    "scans": SCANS,
    "turned": SCANS
    | {
        "target": "outcome",
        "domain": {"rotations": [0, 30, 60]},
        "held_out": [60],
        "training": SCANS["training"] | {"epochs": 4, "keep": "last", "width": 16},
        "methods": {"dirt": {}},
    },
    "flat": SCANS
    | {
        "images": SCANS["images"] | {"flatten": "log_standardized"},
        "domain": None,
        "held_out": None,
        "training": TRAINING | {"encoder": "mlp", "hidden": [4], "shift": 0},
        "methods": {"erm": {}},
        "store_embeddings": True,
        "probes": {"kinds": ["linear"]},
    },
}
UNFINISHED = {"longer": VISITS | {"methods": {"erm": {"epochs": 60}}}}


def write_inputs():
    visits = planted_table(210).round(2).sort_values("site", ignore_index=True)
    visits["patient"] = visits.index // 2
    visits["ward"] = np.random.default_rng(1).choice(["day", "night", "acute"], len(visits))
    visits.to_csv("visits.csv", index=False)
    visits.head(8).to_csv("new_visits.csv", index=False)
    scans = draw_images(planted_table(120, classes=3).round(1), Path("images"))
    scans = scans[["file", "site", "outcome", "sex"]]
    scans.to_csv("scans.csv", index=False)
    scans.head(8).to_csv("new_scans.csv", index=False)
    for name, config in {
        "my.yaml": {"experiments": EXPERIMENTS},
        "unfinished.yaml": {"checkpoint_seconds": 0.001, "experiments": UNFINISHED},
    }.items():
        Path(name).write_text(yaml.safe_dump({"hardware": "cpu"} | config, sort_keys=False))


def write_predictions():
    """expected/commands.yaml holds, for each file beside it, the arguments that made it."""
    commands = {}
    for model in sorted(Path("results/experiments").glob("*/models/*")):
        experiment = model.parts[2]
        arguments = [str(model), f"new_{EXPERIMENTS[experiment]['table']}"]
        commands[f"{experiment}.{model.name}.csv"] = arguments
        if model.name == "dial":
            stated = [*arguments, "--fair-to", "sex", "--strength", "0.5"]
            commands[f"{experiment}.dial.stated.csv"] = stated
    for name, arguments in commands.items():
        fairpipe("predict", *arguments, "-o", f"expected/{name}")
    Path("expected/commands.yaml").write_text(yaml.safe_dump(commands))


def kill_a_run():
    command = [*RUN, "--configfile", "unfinished.yaml", "--cores", "1"]
    process = subprocess.Popen(
        [*command, "results/experiments/longer/table.md"], start_new_session=True
    )
    while not any(Path("results/runs/train").glob("*/checkpoint.safetensors")):
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def pack(archive):
    files = [
        file
        for file in Path().rglob("*")
        if file.is_file() and file.name != "job.log" and not file.as_posix().startswith(BULK)
    ]
    # lp=2 suits the weights, which are four bytes each.
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 6 | lzma.PRESET_EXTREME, "lc": 0, "lp": 2}]
    with lzma.open(archive, "w", filters=filters) as xz, tarfile.open(fileobj=xz, mode="w") as tar:
        # Files of one kind lie together, where they compress far better.
        for file in sorted(files, key=lambda file: (file.suffix, file.name, file)):
            member, status = tarfile.TarInfo(file.as_posix()), file.stat()
            member.size = status.st_size
            # As text, since a float cannot hold nanoseconds.
            member.pax_headers["mtime"] = "{}.{:09}".format(*divmod(status.st_mtime_ns, 10**9))
            with file.open("rb") as content:
                tar.addfile(member, content)


if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute()
    os.chdir(tempfile.mkdtemp(prefix="project-"))
    write_inputs()
    subprocess.run([*RUN, "--configfile", "my.yaml", "--cores", "2"], check=True)
    write_predictions()
    kill_a_run()
    pack(archive)
