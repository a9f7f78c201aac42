"""The docs' recipe for a new method, followed to the letter in a copy of the project."""

import json
import os
import re
import shutil
import subprocess
import sys

import pandas as pd
import yaml
from tiny import own_experiment, planted_table

from fairpipe.project import PROJECT


def test_the_documented_recipe_adds_a_working_method(tmp_path):
    recipe = (PROJECT / "docs/extending.md").read_text().split("## Add a method")[1]
    method, entry, usage = re.findall(r"```\w+\n(.*?)```", recipe, flags=re.DOTALL)[:3]
    for part in ("src", "config"):
        shutil.copytree(PROJECT / part, tmp_path / part)
    (tmp_path / "src/fairpipe/methods/damped.py").write_text(method)
    with (tmp_path / "src/fairpipe/settings/methods.py").open("a") as declarations:
        declarations.write(entry)

    experiment = own_experiment(tmp_path, planted_table(), **yaml.safe_load(usage))
    script = "import json, sys, fairpipe.api as api; api.build('own', json.loads(sys.argv[1]))"
    subprocess.run(
        [sys.executable, "-c", script, json.dumps({"experiments": {"own": experiment}})],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path / "src")},
        check=True,
    )

    metrics = pd.read_csv(tmp_path / "results/experiments/own/metrics.csv")
    deviation = metrics.groupby("variant")["score_sd"].mean()
    assert deviation["damping=1"] < deviation["default"] / 2
    assert deviation["damping=0"] == deviation["default"]
    assert "| Damped (damping=1) |" in (tmp_path / "results/experiments/own/table.md").read_text()
