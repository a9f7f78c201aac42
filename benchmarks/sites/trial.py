"""One task and one seed: the model that fairpipe trains on the source sites, as a user would."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from tasks import Task

from fairpipe.api import load_model
from fairpipe.data.outputs import LEFT_OUT, read_array, read_index, read_outputs
from fairpipe.data.prepared import Fold
from fairpipe.decisions.base import Outputs, Sample
from fairpipe.local import run_here
from fairpipe.methods.boosted import LABEL, Boosted
from fairpipe.plan.planner import Planner
from fairpipe.project import PROJECT
from fairpipe.serving.model import Model
from fairpipe.serving.site import NewSite
from fairpipe.starter.draft import with_methods


@dataclass(frozen=True)
class Trial:
    task: Task
    seed: int
    folder: Path
    released: Path | None = None
    """A checkout of the first release."""
    policy: dict[str, Any] = field(default_factory=lambda: {"criterion": "equalized_odds"})

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Those that every release understands."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self.task.source.to_csv(table := self.folder / "source.csv", index=False)
        return {
            "table": str(table.resolve()),
            "target": "y",
            "sensitive": self.task.attributes,
            "features": self.task.inputs,
            "categorical": self.task.codes,
            "domain": "site",
            "splits": {"min_domain_rows": 1},
            "seeds": [self.seed],
        }

    @cached_property
    def planner(self) -> Planner:
        as_init = {"held_out": {"folds": 5}, "policy": self.policy}
        config = {"experiments": {"own": with_methods(self.settings | as_init, None)}}
        return Planner(config, PROJECT / "config", self.folder / "results")

    def model(self, method: str) -> Model:
        run_here(self.planner, [self.planner.publish("export", f"own.{method}")])
        return load_model(self.folder / "results/experiments/own/models" / method)

    @cached_property
    def left_out(self) -> Sample:
        """The base's outputs for source rows that it did not learn from. Peers are fitted on it."""
        self.model("dial")
        (result,), root = self.planner.layout("own", "dial").results, self.planner.results
        (entry,), fold = read_index(root / result.embedded), Fold.open(root, result.split)
        file = root / result.embedded / entry.file
        rows = read_array(file, LEFT_OUT, "position")
        outputs = read_outputs(file, entry, LEFT_OUT)
        return Sample(outputs, fold.prepared.labels[rows], fold.attributes[rows])

    @cached_property
    def at_targets(self) -> Outputs:
        model = self.model("dial")
        subset, choice = model.default()
        return NewSite.read(model, self.task.target[self.task.inputs], None, {}).outputs(
            choice, subset
        )

    @cached_property
    def rounds(self) -> int:
        """How many trees the base grew before it stopped gaining."""
        self.model("erm")
        trees = Boosted.load(self.folder / "results/experiments/own/models/erm/networks/0")
        return max(member[LABEL].num_boosted_rounds() for member in trees.members)

    def groups(self, attributes: np.ndarray, subset: tuple[int, ...]) -> np.ndarray:
        return np.ravel_multi_index(attributes[:, subset].T, [2] * len(subset))
