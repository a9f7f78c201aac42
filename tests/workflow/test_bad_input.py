"""Bad input stops before any training, with one message and no traceback."""

import pytest
from loopback import serve
from tiny import own_experiment, planner_for, planted_table, snakemake

from fairpipe.errors import FairpipeError

TARGET = "results/experiments/own/metrics.csv"


def assert_one_message(run, folder, message):
    assert run.returncode != 0
    assert run.stdout.count(message) == 1, run.stdout
    assert "Traceback" not in run.stdout
    assert not list(folder.glob("results/runs/train/*/job.log"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": {"sisa": {"omgea": 5}}}, "unknown key 'omgea'. Did you mean 'omega'?"),
        ({"target": "outcom"}, "there is no column 'outcom'. Did you mean 'outcome'?"),
    ],
)
def test_a_fault_found_while_planning_is_one_line(tmp_path, changes, message):
    config = {"experiments": {"own": own_experiment(tmp_path, planted_table(), **changes)}}
    assert_one_message(snakemake(tmp_path, config, TARGET), tmp_path, message)


def test_a_wrong_checksum_leaves_no_file(tmp_path):
    with serve({"adult.data": b"39, State-gov\n", "adult.test": b""}) as host:
        config = {"data": {"adult": {"url": host.url}}}
        run = snakemake(tmp_path, config, "results/experiments/adult_employer/metrics.csv")
    assert_one_message(run, tmp_path, "wrong checksum")
    assert not list(tmp_path.glob("results/downloads/adult/files/*"))


@pytest.mark.parametrize(
    ("spoil", "changes", "message"),
    [
        (lambda t: t.assign(outcome=1), {}, "only one class"),
        (lambda t: t[t["site"] != "south"], {"methods": {"sisa": {}}}, "too few domains"),
        (lambda t: t, {"held_out": {"folds": 2}, "methods": {"dirt": {}}}, "use more folds"),
        (lambda t: t, {"methods": {"dial": {"base": "trees", "members": 2}}}, "no effect"),
        (lambda t: t, {"domain": None, "held_out": None, "methods": {"dirt": {}}}, "none is set"),
        (lambda t: t[t["site"] == "west"], {}, "Too few domains"),
        (lambda t: t, {"held_out": ["east"]}, "no row is in domain 'east'"),
        (lambda t: t[(t["site"] != "north") | (t["age"] < 25)], {}, "Merge small ones"),
        (lambda t: t, {"table": "absent.csv"}, "absent.csv does not exist"),
        (lambda t: t, {"sensitive": ["age"]}, "Cut it with `bins`"),
    ],
)
def test_unusable_tables_are_refused_while_planning(tmp_path, spoil, changes, message):
    experiment = own_experiment(tmp_path, spoil(planted_table()), **changes)
    with pytest.raises(FairpipeError, match=message):
        planner_for({"experiments": {"own": experiment}}, tmp_path).layout("own")


def test_an_image_lost_after_a_first_plan_is_named(tmp_path):
    config = {"experiments": {"own": own_experiment(tmp_path, planted_table(), images=True)}}
    planner_for(config, tmp_path).layout("own")
    (tmp_path / "images/17.png").unlink()
    with pytest.raises(FairpipeError, match=r"1 image\(s\) are missing .*'17\.png'"):
        planner_for(config, tmp_path).layout("own")


def test_a_missing_dataset_stops_only_the_targets_that_need_it(tmp_path):
    planner = planner_for({"data": {"adult": {"root": tmp_path / "absent"}}}, tmp_path)
    assert planner.publish("view", "table14").context.needs
    with pytest.raises(FairpipeError, match=r"data\.adult\.root"):
        planner.publish("compare", "adult_employer")
