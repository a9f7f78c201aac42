"""`FairClassifier`: the dial on boosted trees, as a scikit-learn estimator."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fairpipe.data.cohort import select_rows
from fairpipe.data.columns import as_text
from fairpipe.data.source import Source
from fairpipe.data.table import as_read, column_as_read
from fairpipe.errors import FairpipeError, as_names, require
from fairpipe.local import run_here
from fairpipe.plan.planner import Planner
from fairpipe.project import PROJECT
from fairpipe.serving.adapting import adapted_card, write_copy
from fairpipe.serving.card import CARD
from fairpipe.serving.model import Model
from fairpipe.serving.site import NewSite
from fairpipe.settings.base import parse
from fairpipe.settings.cohort import Cohort, Reading, free_name
from fairpipe.settings.policy import policy_settings
from fairpipe.starter import draft
from fairpipe.storage import atomic

NAME = "classifier"


class FairClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """It is trained and tested as `fairpipe run` would, with every site held out once.

    After `fit`, `verdict_` holds verdict.json, and `report_` the report's HTML. Columns of text,
    those of pandas' category type, and those named in `categorical` are categories.
    """

    def __init__(
        self,
        *,
        criterion: str = "equalized_odds",
        tolerance: float | None = None,
        flag_rate: float | None = None,
        sensitivity: float | None = None,
        specificity: float | None = None,
        cost_ratio: float | None = None,
        categorical: Sequence[str] = (),
        random_state: int = 0,
    ) -> None:
        self.criterion, self.tolerance = criterion, tolerance
        self.flag_rate, self.sensitivity, self.specificity = flag_rate, sensitivity, specificity
        self.cost_ratio, self.categorical, self.random_state = cost_ratio, categorical, random_state

    def fit(
        self,
        X: pd.DataFrame | ArrayLike,  # noqa: N803
        y: ArrayLike,
        *,
        sensitive: pd.DataFrame | ArrayLike,
        sites: ArrayLike | None = None,
        people: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Rows are matched by position. `people` says whose each row is, if one has several."""
        inputs, attributes = _frame(X, "X", "x"), _frame(sensitive, "sensitive", "attribute")
        table, roles = inputs.copy(), dict[str, Any]()
        given = {"target": y, "domain": sites, "group": people, "weight": sample_weight}
        for role, values in given.items():
            if values is not None:
                roles[role] = _add(table, _column(values, role))
        roles["sensitive"] = [
            {"column": _add(table, attributes[name]), "name": free_name(name) or name}
            for name in attributes
        ]
        classes = table[roles["target"]].dropna().drop_duplicates().sort_values()
        names = list(as_text(column_as_read(classes, Reading())))
        if pd.isna(names).any():
            raise FairpipeError(f"A class of y is spelled as a blank: {list(classes)}. Rename it.")
        roles["target"] = {"column": roles["target"], "levels": {name: [name] for name in names}}
        cohort = parse(Cohort, roles, "fit")
        rows, _ = select_rows(Source(as_read(table, Reading())), cohort)
        coded = inputs.select_dtypes("category")
        experiment = {
            **roles,
            **draft.domains(rows, cohort),
            "title": "FairClassifier",
            "features": list(inputs),
            "categorical": [*as_names(self.categorical, "categorical"), *coded],
            "policy": policy_settings(self.get_params()),
            "methods": {"erm": {"base": "trees"}, "dial": {"base": "trees"}},
            "store_embeddings": False,
            "seeds": [self.random_state],
        }
        with TemporaryDirectory() as scratch:
            experiment["table"] = file = Path(scratch, "table.parquet")
            table.astype(dict.fromkeys(table.select_dtypes("object"), "str")).to_parquet(file)
            planner = Planner(
                {"experiments": {NAME: experiment}}, PROJECT / "config", Path(scratch)
            )
            run_here(
                planner,
                [planner.publish("report", NAME), planner.publish("export", f"{NAME}.dial")],
            )
            outputs = Path(scratch, "experiments", NAME)
            self.verdict_ = json.loads((outputs / "verdict.json").read_bytes())
            self.report_ = (outputs / "report.html").read_text(encoding="utf-8")
            self._keep(outputs / "models/dial")
        self.classes_, self.n_features_in_ = np.asarray(classes), inputs.shape[1]
        self.feature_names_in_ = np.array(list(inputs), dtype=object)
        return self

    def predict(
        self,
        X: pd.DataFrame | ArrayLike,  # noqa: N803
        *,
        fair_to: Sequence[str] | str | None = None,
        strength: float | None = None,
    ) -> NDArray[Any]:
        """The fair decision, as one of `classes_`."""
        decided = self._model().predict(self._inputs(X), fair_to=fair_to, strength=strength)
        return self.classes_[decided["decision"]]

    def predict_proba(self, X: pd.DataFrame | ArrayLike) -> NDArray[np.float64]:  # noqa: N803
        """Rows x classes, calibrated and with no tilt. `predict` is not their largest."""
        return self._model().probabilities(self._inputs(X))

    def adapt(
        self,
        X: pd.DataFrame | ArrayLike,  # noqa: N803
        y: ArrayLike | None = None,
        *,
        sensitive: pd.DataFrame | ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Refit the rules to one site, in place. Its inputs are enough."""
        model, table = self._model(), self._inputs(X).copy()
        roles = model.card.origin.roles if model.card.origin else None
        if roles and y is not None:
            table[roles.target.column] = _sized(_column(y, "y"), table)
        if roles and sample_weight is not None:
            if roles.weight is None:
                raise FairpipeError("sample_weight: the model was fitted without weights.")
            table[roles.weight] = _sized(_column(sample_weight, "sample_weight"), table)
        if roles and sensitive is not None:
            columns = {variable.label: variable.column for variable in roles.sensitive}
            for name, values in _frame(sensitive, "sensitive", "attribute").items():
                if (label := free_name(name) or name) not in columns:
                    raise FairpipeError(f"sensitive: the model has no attribute {name!r}.")
                table[columns[label]] = _sized(values, table)
        site = NewSite.read(model, table, None, {})
        site.inputs.warn()
        with TemporaryDirectory() as scratch:
            self.save(Path(scratch, "old"))
            write_copy(Path(scratch, "old"), Path(scratch, "new"), adapted_card(site))
            self._keep(Path(scratch, "new"))
        return self

    def save(self, folder: str | Path) -> None:
        """Write a model folder, which `load_model` and every command take."""
        check_is_fitted(self)
        if (
            (folder := Path(folder)).exists()
            and any(folder.iterdir())
            and not (folder / CARD).exists()
        ):
            raise FairpipeError(f"{folder} holds other files than a model's. Name a new folder.")
        with atomic(folder) as scratch:
            for name, content in self.files_.items():
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / name).write_bytes(content)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_opened"}

    def _keep(self, folder: Path) -> None:
        """As bytes, so that the estimator can be pickled and copied like any other."""
        files = (file for file in folder.rglob("*") if file.is_file())
        self.files_ = {str(file.relative_to(folder)): file.read_bytes() for file in files}
        self._opened: Model | None = Model(folder)

    def _model(self) -> Model:
        check_is_fitted(self)
        if (model := getattr(self, "_opened", None)) is None:
            with TemporaryDirectory() as scratch:
                self.save(scratch)
                model = self._opened = Model(Path(scratch))
        return model

    def _inputs(self, rows: pd.DataFrame | ArrayLike) -> pd.DataFrame:
        frame = _frame(rows, "X", "x")
        if not isinstance(rows, pd.DataFrame):
            if frame.shape[1] != self.n_features_in_:
                raise FairpipeError(f"X has {frame.shape[1]} columns, not {self.n_features_in_}.")
            frame.columns = self.feature_names_in_
        return frame


def _frame(values: Any, name: str, prefix: str) -> pd.DataFrame:
    require(values, pd.DataFrame | pd.Series | np.ndarray | list, name, "a DataFrame or an array")
    frame = pd.DataFrame(values).reset_index(drop=True)
    return frame.rename(columns=lambda c: c.strip() if isinstance(c, str) else f"{prefix}{c}")


def _column(values: Any, name: str) -> pd.Series:
    if np.ndim(values) != 1:
        raise FairpipeError(f"{name} must have one value for each row.")
    column = pd.Series(values).reset_index(drop=True)
    return column.rename(column.name if isinstance(column.name, str) else name)


def _sized(column: pd.Series, table: pd.DataFrame) -> pd.Series:
    if len(column) != len(table):
        raise FairpipeError(f"{column.name!r} has {len(column):,} rows, and X has {len(table):,}.")
    return column


def _add(table: pd.DataFrame, column: pd.Series) -> str:
    """Under its own name, unless another column has that. Returns the name."""
    name = column.name
    while name in table and not table[name].equals(column):
        name += "_"
    table[name] = _sized(column, table)
    return name
