"""Four public tables whose rows come from real sites. docs/results.md credits them."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

CENSUS_CODES = ["COW", "MAR", "OCCP", "POBP", "RELP"]
SOURCE_STATES = ["NC", "MS", "CT", "IN", "AZ", "CO", "TN", "KS", "WI", "NE"]
TARGET_STATES = ["MI", "NH", "NJ", "NV", "OH", "AR", "AL", "MN", "WA", "IL", "HI", "OK"]
LOAN_INPUTS = [
    *("agency_abbr", "loan_type", "property_type", "loan_purpose", "owner_occupancy"),
    *("loan_amount_000s", "preapproval", "applicant_income_000s", "lien_status", "population"),
    *("minority_population", "hud_median_family_income", "tract_to_msamd_income"),
    "number_of_owner_occupied_units",
]


@dataclass(frozen=True)
class Task:
    """Both tables hold the inputs, `site`, the label `y` and the attributes as 0 or 1."""

    source: pd.DataFrame
    target: pd.DataFrame
    attributes: list[str]
    codes: list[str]

    @property
    def inputs(self) -> list[str]:
        return [name for name in self.source if name not in ("site", "y", *self.attributes)]


def _task(
    inputs: pd.DataFrame, site: pd.Series, y: pd.Series, **attributes: pd.Series
) -> tuple[pd.DataFrame, list[str]]:
    flags = {name: values.astype(int) for name, values in attributes.items()}
    return inputs.assign(site=site, y=y, **flags), list(attributes)


def _by_size(rows: pd.DataFrame, attributes: list[str], codes: list[str]) -> Task:
    """Every third site by size is a target if it has 450 rows. No site gives more than 5,000."""
    ranked = rows.groupby("site").size().sort_values(ascending=False, kind="stable").iloc[1::3]
    drawn = rows.sample(frac=1, random_state=0).groupby("site").head(5_000)
    is_target = drawn["site"].isin(ranked.index[ranked >= 450])
    return Task(drawn[~is_target].head(50_000), drawn[is_target], attributes, codes)


def acs_income(raw: pd.DataFrame) -> Task:
    rows, attributes = _task(
        raw[["COW", "SCHL", "MAR", "OCCP", "POBP", "RELP", "WKHP"]],
        raw["ST"],
        raw["PINCP_gt_50k"],
        sex=raw["SEX"] == 2,
        race=raw["RAC1P"] != 1,
        age=raw["AGEP"] >= 40,
    )
    states = dict(list(rows.groupby("site")))
    source, target = (
        pd.concat(states[name].sample(size, random_state=0) for name in names)
        for names, size in ((SOURCE_STATES, 5_000), (TARGET_STATES, 7_000))
    )
    return Task(source, target, attributes, CENSUS_CODES)


def acs_communities(raw: pd.DataFrame) -> Task:
    codes = ["MSP", "NOC", "NPF", "HOUSING_TYPE", "OWN_RENT", "INDP_CAT", "DVET"]
    rows, attributes = _task(
        raw[[*codes, "EDU"]],
        raw["PUMA"],
        raw["income_gt_50k"],
        sex=raw["SEX"] == 2,
        race=raw["RAC1P"] != 1,
        age=raw["AGEP"] >= 45,
    )
    return _by_size(rows, attributes, codes)


def hmda(raw: pd.DataFrame) -> Task:
    sex, race = raw["applicant_sex"], raw["applicant_race_1"]
    rows, attributes = _task(
        raw[LOAN_INPUTS],
        raw["state_abbr"],
        raw["approved"],
        sex=sex == "Female",
        race=~race.isin(["White", "Asian"]),
    )
    stated = sex.isin(["Female", "Male"]) & ~race.str.startswith(("Information", "Not app"))
    return _by_size(rows[stated], attributes, [])


def stroke_ist(raw: pd.DataFrame) -> Task:
    roles = ["HOSPNUM", "COUNTRY", "SEX", "AGE", "dead_or_dependent_6m"]
    rows, attributes = _task(
        raw.drop(columns=[*roles, "OCCODE", "ID14", "EXPDD"]),  # two leaks, and the trial's score
        raw["COUNTRY"],
        raw["dead_or_dependent_6m"],
        sex=raw["SEX"] == "F",
        age=raw["AGE"] >= 75,
    )
    return _by_size(rows, attributes, [])


TASKS = {build.__name__: build for build in (acs_income, acs_communities, hmda, stroke_ist)}


def read_task(folder: Path, name: str) -> Task:
    return TASKS[name](pd.read_csv(folder / f"{name}.csv.gz", low_memory=False))
