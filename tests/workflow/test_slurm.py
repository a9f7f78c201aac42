"""One tiny Table 14 through a real Slurm. Each test examines another side of that build."""

import os
import re
import shutil
import signal
from dataclasses import dataclass

import pytest
from one_node_slurm import obstacle, one_node_slurm
from tiny import own_experiment, planted_table, tiny_table14
from workspace import SNAKEMAKE, Workspace, processes_in

from fairpipe.storage import read_json

TABLE = "results/tables/table14.md"
QUICK_POLLING = ("--slurm-init-seconds-before-status-checks=2", "--seconds-between-status-checks=2")


def sisa_alone(omega):
    config = tiny_table14()
    edema = config["experiments"]["edema"]
    edema["methods"] |= {"fatdm": None, "sisa": {"omega": omega}}
    edema["training"]["epochs"] = 30  # long enough to be cancelled
    return config


def submit(cluster, profile, *arguments):
    options = ("--configfile", "my.yaml", "--profile", profile, *QUICK_POLLING)
    return (*cluster.enter, *SNAKEMAKE, *options, TABLE, *arguments)


def is_in_training_loop(workspace):
    """The loop is the only part of a job that catches SIGTERM."""
    for entry, command in processes_in(workspace.folder).items():
        if "run_stage.py results/runs/train/" in command:
            caught = re.search(r"SigCgt:\s*(\w+)", (entry / "status").read_text())[1]
            if int(caught, 16) >> (signal.SIGTERM - 1) & 1:
                return True
    return False


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if reason := obstacle():
        if os.environ.get("CI") == "true":
            pytest.fail(f"CI must run the Slurm test, but {reason}.")
        pytest.skip(f"No Slurm test: {reason}.")
    with one_node_slurm(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = Workspace.create(tmp_path_factory.mktemp("project"))
    workspace.configure(sisa_alone(omega=2))
    return workspace


@pytest.fixture(scope="module")
def site_jobs(cluster, workspace):
    """The stages before training, through the profile with its site settings uncommented."""
    profile = (workspace.folder / "slurm/config.yaml").read_text()
    site = workspace.folder / "site"
    site.mkdir()
    settings = r"^( *)# (?=slurm_\w+:|set-resources:|  \w+:)"
    (site / "config.yaml").write_text(re.sub(settings, r"\1", profile, flags=re.MULTILINE))
    # The plugin asks the accounting database whether an account exists, and there is none here.
    (site / "sacctmgr").write_text("#!/bin/sh\necho my_account\n")
    (site / "sacctmgr").chmod(0o755)
    path = f"{site}:{os.environ['PATH']}"
    workspace.run(*submit(cluster, "site", "--until", "translate"), PATH=path)
    return cluster.jobs()


@dataclass
class Build:
    jobs: list[dict[str, str]]
    planned_after_edit: list[str]

    def of(self, rule):
        return [job for job in self.jobs if job["rule"] == rule]


@pytest.fixture(scope="module")
def build(cluster, workspace, site_jobs):
    """The rest, through the profile as it is shipped, with an edit and a cancellation."""
    cluster.run("scontrol", "update", "PartitionName=main", "State=DOWN")  # it queues, but waits
    with workspace.start(*submit(cluster, "slurm")) as run:
        (queued,) = run.wait_until(lambda: cluster.jobs()[len(site_jobs) :])
        assert (queued["rule"], queued["JobState"]) == ("train", "PENDING")
        workspace.configure(sisa_alone(omega=5))
        planned = workspace.jobs_in(workspace.run(*submit(cluster, "slurm", "--dry-run")))
        cluster.run("scontrol", "update", "PartitionName=main", "State=UP")

        run.wait_until(lambda: is_in_training_loop(workspace))
        cluster.run("scancel", queued["JobId"])
        run.finish()
    return Build(cluster.jobs()[len(site_jobs) :], planned)


def test_site_settings_choose_the_account_the_partitions_and_the_gpu_model(site_jobs):
    requests = [(job["rule"], job["Partition"], job.get("TresPerJob")) for job in site_jobs]
    assert [(*request[:2], request[2] and request[2][-10:]) for request in requests] == [
        ("prepare", "cpu", None),
        ("split", "cpu", None),
        ("translate", "gpu", "gpu:a100:1"),
        ("translate", "gpu", "gpu:a100:1"),
    ]
    assert {job["Account"] for job in site_jobs} == {"my_account"}


def test_table_14_is_built_and_only_networks_ask_for_a_gpu(workspace, build):
    assert "| gender | SISA |" in (workspace.folder / TABLE).read_text()
    assert sorted((job["rule"], "gpu:1" in job.get("TresPerJob", "")) for job in build.jobs) == [
        ("embed", True),
        ("evaluate", False),
        ("probe", False),
        ("train", True),
        ("train", True),
    ]


def test_a_cancelled_job_saves_and_resumes_with_more_memory_and_time(workspace, build):
    cancelled, retried = build.of("train")
    assert (cancelled["JobState"], retried["JobState"]) == ("CANCELLED", "COMPLETED")
    # No checkpoint was due by the clock, so this one was written on SIGTERM.
    (log,) = workspace.results.glob("runs/train/*/job.log")
    assert re.search(r"resuming from step [1-9]", log.read_text())

    def megabytes(job):
        return int(job["MinMemoryNode"].removesuffix("M"))

    assert megabytes(retried) == 2 * megabytes(cancelled)
    assert retried["TimeLimit"] > cancelled["TimeLimit"]


PLUGIN = """
from fairpipe.extend import Erm, MethodEntry

class Mine(Erm):
    pass

METHODS = {"mine": MethodEntry("Mine", Mine)}
"""


def test_a_plugin_s_job_runs_the_text_that_it_was_submitted_with(cluster, build, tmp_path):
    workspace, earlier = Workspace.create(tmp_path), len(cluster.jobs())
    (tmp_path / "mine.py").write_text(PLUGIN)
    own = own_experiment(tmp_path, planted_table(), methods={"mine": {}})
    config = {"hardware": "cpu", "plugins": ["mine.py"], "experiments": {"own": own}}
    workspace.configure(config)
    workspace.build("own", config)
    (weights,) = workspace.results.glob("runs/train/*/model.safetensors")
    weights.unlink()
    report = "results/experiments/own/report.html"
    shutil.rmtree(workspace.results / "specs")

    cluster.run("scontrol", "update", "PartitionName=main", "State=DOWN")
    command = [report if part == TABLE else part for part in submit(cluster, "slurm")]
    with workspace.start(*command, "--until", "train") as run:
        run.wait_until(lambda: cluster.jobs()[earlier:])
        (tmp_path / "mine.py").write_text("raise SystemExit")
        cluster.run("scontrol", "update", "PartitionName=main", "State=UP")
        run.finish()
    assert weights.exists()


def test_a_queued_job_keeps_the_settings_that_it_was_submitted_with(workspace, build):
    (model,) = workspace.results.glob("runs/train/*/model.json")
    assert read_json(model)["points"][0]["omega"] == 2
    assert "train sisa, seed 0" in build.planned_after_edit
