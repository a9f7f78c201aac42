"""Today's code, on a project that the first release built. See make_archive.py."""

import json
import logging
import os
import re
import signal
from base64 import urlsafe_b64decode
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
import yaml
from tiny import fairpipe, planner_for
from upgrade.guard import unpack
from workspace import FAIRPIPE, Workspace

from fairpipe.api import build
from fairpipe.project import PROJECT

RUN = (*FAIRPIPE, "run", "--configfile", "my.yaml", "--cores", "2")
TODAY = {"PYTHONPATH": str(PROJECT / "src")}
KEPT_STAGES = {"prepare", "split", "translate", "train", "embed"}
"""Those of the others are cheap, and a new version may redo them."""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack(tmp_path))
    return Workspace(tmp_path)


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """The project after the command that built it, and its stored files before."""
    project = Workspace(unpack(tmp_path_factory.mktemp("upgraded")))
    before = stored_files(project)
    # Each of Snakemake's jobs spends seconds on imports, so it is left one experiment to do.
    with chdir(project.folder):
        config = read_yaml("my.yaml")
        for name in config["experiments"].keys() - {"turned"}:
            models = Path("results/experiments", name, "models").iterdir()
            build(name, config, models=[model.name for model in models])
            forget_outputs(f"results/experiments/{name}/")
    project.run(*RUN, **TODAY)
    return project, before


def read_yaml(file):
    return yaml.safe_load(Path(file).read_text())


def forget_outputs(prefix):
    """Or Snakemake would make them again, since its records name the release's inputs."""
    for record in Path(".snakemake/metadata").iterdir():
        if urlsafe_b64decode(record.name).decode().startswith(prefix):
            record.unlink()


def stored_files(project):
    """With their times, since training again could give the same bytes."""
    files = (file for file in project.results.glob("runs/*/*/*") if file.name != "job.log")
    return {
        file.relative_to(project.results / "runs"): (
            # A spec says where the data lies, and the project has moved.
            None if file.name == "spec.json" else (file.stat().st_mtime_ns, file.read_bytes())
        )
        for file in files
    }


def assert_nothing_trained_or_lost(project, before):
    after = stored_files(project)
    assert [file for file in before if file not in after or after[file] != before[file]] == []
    assert [file for file in after.keys() - before if file.parts[0] in KEPT_STAGES] == []


def rules_planned(project):
    output = project.run(*RUN, "--dry-run", **TODAY)
    return re.findall(r"^(?:local)?rule (\w+):", output, flags=re.MULTILINE)


def assert_predicts_as_released():
    commands = read_yaml("expected/commands.yaml")
    folders = {str(folder) for folder in Path("results/experiments").glob("*/models/*")}
    assert {arguments[0] for arguments in commands.values()} == folders
    for name, arguments in commands.items():
        fairpipe("predict", *arguments, "-o", "today.csv")
        expected = pd.read_csv(f"expected/{name}")
        today = pd.read_csv("today.csv")[expected.columns]
        pd.testing.assert_frame_equal(today, expected, rtol=0, atol=1e-5, obj=name)


def test_snakemake_plans_no_training_unless_a_setting_changes(project):
    config = read_yaml("my.yaml")
    config["experiments"]["scans"]["translator"]["stargan"]["steps"] += 1
    edited = Workspace(unpack(project.folder / "edited"))
    edited.configure(config)
    assert {"translate", "train"} <= set(rules_planned(edited))

    assert not KEPT_STAGES & set(rules_planned(project))


def test_the_same_command_trains_nothing_and_deletes_nothing(upgraded):
    assert_nothing_trained_or_lost(*upgraded)


def test_the_stored_model_folders_predict_what_they_did(project):
    assert_predicts_as_released()


def test_the_model_folders_predict_the_same_after_the_run(upgraded):
    with chdir(upgraded[0].folder):
        assert_predicts_as_released()


def test_prune_keeps_every_trained_run(project):
    def kept():
        return {file for file in stored_files(project) if file.parts[0] in KEPT_STAGES}

    before = kept()
    fairpipe("prune", "--configfile", "my.yaml", "unfinished.yaml", "--delete")
    assert kept() == before

    fairpipe("prune", "--configfile", "unfinished.yaml", "--delete")
    assert not list(project.results.glob("runs/translate/*"))


def test_an_upgrade_killed_midway_is_finished_by_the_same_command(project):
    outputs = [Path("results/experiments/scans", name) for name in ("table.md", "models/dial")]
    command = (*RUN[:2], *map(str, outputs), *RUN[2:])
    before, stamps = stored_files(project), list(project.results.glob("specs/*/scans*/built.json"))
    released = outputs[0].stat().st_mtime_ns

    with project.start(*command, **TODAY) as running:
        # A job removes its stamp as it starts to write.
        times = [stamp.stat().st_mtime_ns for stamp in stamps]
        running.wait_until(lambda: list(map(time_of, stamps)) != times)
        os.killpg(running.process.pid, signal.SIGKILL)
    assert time_of(outputs[0]) in (None, released)

    project.run(*command, **TODAY)
    assert time_of(outputs[0]) > released
    assert_nothing_trained_or_lost(project, before)
    assert_predicts_as_released()


def time_of(file):
    try:
        return file.stat().st_mtime_ns
    except FileNotFoundError:
        return None


def test_an_unfinished_run_resumes_from_the_releases_checkpoint(project, caplog):
    (checkpoint,) = project.results.glob("runs/train/*/checkpoint.safetensors")
    with caplog.at_level(logging.INFO, "fairpipe"):
        build("longer", read_yaml("unfinished.yaml"))
    assert "resuming from step" in caplog.text
    assert checkpoint.with_name("model.safetensors").exists()


def test_a_run_of_unreleased_code_is_not_adopted(project):
    def methods_to_train():
        planner = planner_for(read_yaml("my.yaml"), "results")
        planner.publish("gather_metrics", "visits")
        return [job.method for job in planner.jobs_pending() if job.stage == "train"]

    assert methods_to_train() == []
    for file in project.results.glob("runs/train/*/spec.json"):
        stored = json.loads(file.read_bytes())
        if stored["spec"]["method"] == "sisa":
            stored["spec"]["code"] = "0123456789abcdef"
            file.write_text(json.dumps(stored))
    assert methods_to_train() == ["sisa"]
