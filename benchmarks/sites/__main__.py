"""fairpipe beside its peers, at real sites that no model has seen.

    OMP_NUM_THREADS=1 python benchmarks/sites DATA WORK --released CHECKOUT

DATA holds the four tables. Each method's figures are kept in WORK, so a repeat does only the rest.
"""

import argparse
from collections.abc import Iterable, Iterator
from itertools import pairwise, product
from pathlib import Path

import ours
import pandas as pd
import peers
from tasks import TASKS, Task, read_task
from trial import Trial

from fairpipe.api import compute_metrics

METHODS = {
    method.__name__: method
    for method in (
        *(ours.plain, ours.released, ours.dial, ours.adapted),
        *(peers.oxonfair, peers.reduction, peers.threshold_optimizer),
    )
}
FIGURES = ["balanced_accuracy", "eo_gap", "eo_gap_floor"]
ACCURACY_LOSS = 2


def measured(task: Task, points: Iterable[ours.Point]) -> Iterator[dict[str, object]]:
    labels, attributes = task.target["y"].to_numpy(), task.target[task.attributes].to_numpy()
    for point, (site, rows) in product(points, task.target.groupby("site").indices.items()):
        decisions = point.decisions[rows]
        found = compute_metrics(
            labels=labels[rows],
            scores=1.0 * decisions,
            decisions=decisions,
            attributes=attributes[rows][:, point.subset],
        )
        keys = {"subset": point.subset, "strength": point.strength, "picked": point.picked}
        yield {**keys, "site": site, **{name: 100 * found[name] for name in FIGURES}}


def gap_within(curve: list[tuple[float, float]], least: float) -> float:
    """The smallest gap on a line through points of (accuracy, gap) that keeps `least` accuracy."""
    gaps = [gap for accuracy, gap in curve if accuracy >= least]
    for (accuracy, gap), (next_accuracy, next_gap) in pairwise(curve):
        if (accuracy >= least) != (next_accuracy >= least):
            gaps.append(gap + (next_gap - gap) * (accuracy - least) / (accuracy - next_accuracy))
    return min(gaps)


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """For each task, seed and method. Every curve starts at the plain model."""
    records = []
    for (task, seed), trial in table.groupby(["task", "seed"]):
        accuracy, gap, floor = trial.query("method == 'plain'")[FIGURES].mean()
        for method, own in trial.groupby("method"):
            curve = own.groupby("strength")[FIGURES[:2]].mean().to_numpy().tolist()
            picked = own[own["picked"]][["strength", *FIGURES[:2]]].mean()
            records.append(
                {"task": task, "seed": seed, "method": method, "plain": gap, "floor": floor}
                | {"within": gap_within([(accuracy, gap), *curve], accuracy - ACCURACY_LOSS)}
                | {"strength": picked["strength"], "picked gap": picked["eo_gap"]}
                | {"accuracy": picked["balanced_accuracy"]}
            )
    return pd.DataFrame(records)


def show(table: pd.DataFrame) -> None:
    found = summary(table)
    for figure in ("within", "picked gap", "accuracy", "strength", "floor"):
        means = found.pivot_table(figure, "method", "task", margins=True).iloc[:-1]
        print(f"\n{figure}\n{means.round(1)}")
    means = found.groupby(["method", "seed"]).mean(numeric_only=True)
    for figure in ("within", "picked gap"):
        share = 100 * (means["plain"] - means[figure]) / (means["plain"] - means["floor"])
        print(f"\nShare removed, {figure}\n{share.groupby('method').agg(['mean', 'std']).round(1)}")
    picked = table[table["picked"] & table["method"].isin(["dial", "adapted"])]
    by_site = picked.pivot_table(FIGURES[:2], ["task", "site"], "method")
    changes = by_site.xs("adapted", axis=1, level=1) - by_site.xs("dial", axis=1, level=1)
    print(f"\nWhat adapting changes at each site\n{changes.round(1).to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--released", type=Path, help="a checkout of commit fad6733")
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=list(METHODS))
    parser.add_argument("--tasks", nargs="*", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    for seed, name in product(arguments.seeds, arguments.tasks):
        task = read_task(arguments.data, name)
        trial = Trial(task, seed, arguments.work / f"{name}-{seed}", arguments.released)
        for method in arguments.methods:
            if not (file := trial.folder / f"{method}.figures.csv").exists():
                points = list(METHODS[method](trial))
                keys = {"task": name, "seed": seed, "method": method}
                pd.DataFrame(measured(task, points)).assign(**keys).to_csv(file, index=False)
    if "plain" in arguments.methods:
        show(pd.concat(map(pd.read_csv, arguments.work.glob("*/*.figures.csv"))))


if __name__ == "__main__":
    main()
