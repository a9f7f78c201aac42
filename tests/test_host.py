"""The library inside someone else's program."""

import signal
import threading

import matplotlib
import numpy as np
import pandas as pd
import pytest
import torch
from tiny import own_experiment, planted_table

from fairpipe.api import FairpipeError, build, compute_metrics, load_model


def state():
    return {
        "tiny floats survive": bool(np.float32(1e-38) * np.float32(0.1) > 0),
        "handlers": [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)],
        "random": torch.get_rng_state().tolist(),
        "plots": matplotlib.rcParams.find_all("^(axes|font|text|svg|pdf)"),
    }


def test_flushing_tiny_floats_would_be_noticed():
    if not torch.set_flush_denormal(True):
        pytest.skip("this CPU cannot flush them")
    flushed = state()
    torch.set_flush_denormal(False)
    assert (flushed["tiny floats survive"], state()["tiny floats survive"]) == (False, True)


def test_building_and_predicting_leave_the_process_as_it_was(tmp_path):
    config = {"experiments": {"own": own_experiment(tmp_path, planted_table())}}
    before = state()
    build("own", config, results=tmp_path, models="erm")
    load_model(tmp_path / "experiments/own/models/erm").predict(planted_table())
    assert state() == before
    assert matplotlib.rcParams["axes.spines.top"]


def test_two_threads_build_what_one_does(tmp_path):
    config = {"experiments": {"own": own_experiment(tmp_path, planted_table())}}
    folders = [tmp_path / name for name in "abc"]
    threads = [
        threading.Thread(target=build, args=("own", config), kwargs={"results": folder})
        for folder in folders[1:]
    ]
    build("own", config, results=folders[0])
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    for name in ("metrics.csv", "table.md"):
        assert len({(folder / "experiments/own" / name).read_text() for folder in folders}) == 1


ARRAYS = {"labels": [0, 1], "scores": [0.1, 2], "decisions": [0, 1], "attributes": [[0], [1]]}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: build({"experiments": {}}, "own"), "name must be"),
        (lambda: build("own", pd.DataFrame()), "config must be a dict"),
        (lambda: build("own", {}, results={}), "results must be a folder's path"),
        (lambda: build("own", {}, models=[{"erm": {}}]), "models must be a name or a list"),
        (lambda: load_model({}), "folder must be"),
        (lambda: compute_metrics(**ARRAYS | {"labels": {"a": 1}}), "labels must be an array"),
        (lambda: compute_metrics(**ARRAYS | {"attributes": {"a": [0, 1]}}), "two dimensions"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(call, message):
    with pytest.raises(FairpipeError, match=message):
        call()


def test_a_dataframe_is_no_table_s_path(tmp_path):
    own = own_experiment(tmp_path, planted_table(), table=planted_table())
    with pytest.raises(FairpipeError, match=r"experiments\.own\.table: .*of type DataFrame"):
        build("own", {"experiments": {"own": own}}, results=tmp_path)


def test_lists_and_frames_serve_as_arrays():
    frames = ARRAYS | {"attributes": pd.DataFrame({"sex": [0, 1]}), "labels": pd.Series([0, 1])}
    assert compute_metrics(**frames)["accuracy"] == 1
