"""What a user with a table waits for, against the first release in the same run.

    python benchmarks/tables.py {sample,everything} acs_income.csv.gz [CHECKOUT]

CHECKOUT holds commit fad6733. `sample` times `init` and `run` on 20,000 rows of 8 states, and then
one row through a loaded model. `everything` times `init` and `run` on the whole table.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from fairpipe.project import PROJECT

STATES = ["NC", "MS", "CT", "IN", "AZ", "CO", "TN", "KS"]
FAIRPIPE = "from fairpipe.cli.main import main; main()"
INIT = [
    *("init", "income.csv", "--target=PINCP_gt_50k", "--domain=ST", "--sensitive=SEX,RAC1P,AGEP"),
    "--categorical=COW,MAR,OCCP,POBP,RELP",
]
ONE_ROW = """
import statistics, sys, timeit
import pandas as pd
from fairpipe.api import load_model
model, row = load_model(sys.argv[1]), pd.read_csv("income.csv", nrows=1)
seconds = statistics.median(timeit.repeat(lambda: model.predict(row), number=1, repeat=200))
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
print(f"{1000 * seconds:.1f} ms, {peak / 1000:.0f} MB")
"""


class Project:
    def __init__(self, folder: Path, rows: pd.DataFrame, checkout: Path) -> None:
        self.folder, self.checkout = folder, checkout
        folder.mkdir()
        rows.to_csv(folder / "income.csv", index=False)

    def python(self, script: str, *arguments: str) -> str:
        return subprocess.check_output(
            [sys.executable, "-c", script, *arguments],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(self.checkout.resolve() / "src")},
            text=True,
        ).strip()

    def timed(self) -> str:
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        self.python(FAIRPIPE, *INIT)
        self.python(FAIRPIPE, "run")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return f"{cpu:.0f} s of CPU in {time.monotonic() - started:.0f} s"


def main(folder: Path, part: str, table: str, released: str | None = None) -> None:
    rows = pd.read_csv(table)
    rows = rows.assign(RAC1P=1 * (rows["RAC1P"] != 1), AGEP=1 * (rows["AGEP"] >= 40))
    if part == "everything":
        spent = Project(folder / "today", rows, PROJECT).timed()
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
        print(f"{len(rows):,} rows: {spent}, {peak:.1f} GB")
        return
    rows = rows[rows["ST"].isin(STATES)].groupby("ST").sample(2_500, random_state=0)
    checkouts = {"today": PROJECT} | ({"released": Path(released)} if released else {})
    for name, checkout in checkouts.items():
        project = Project(folder / name, rows, checkout)
        print(f"{name}: {project.timed()}", flush=True)
        for method in ("trees", "dial"):
            found = project.python(ONE_ROW, f"results/experiments/income/models/{method}")
            print(f"{name}, one row through {method}: {found}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
