"""Checks on the real files, for those who have them.

FAIRPIPE_REAL_DATA names a folder with any of adult/, german/, yaleb/ and mimic_iv_demo/.
"""

import os
from pathlib import Path

import pandas as pd
import pytest

from fairpipe.studies.datasets import adult, german, mimic, yaleb


def real(path):
    folder = os.environ.get("FAIRPIPE_REAL_DATA")
    if not folder or not Path(folder, path).exists():
        pytest.skip(f"needs $FAIRPIPE_REAL_DATA/{path}")
    return Path(folder, path)


def test_adult():
    source = adult.read({"adult": real("adult")})
    high = source.table[source.table["income"] == ">50K"]
    assert high["split"].value_counts().to_dict() == {"train": 7841, "test": 3846}
    assert pd.get_dummies(source.table.drop(columns=["income", "split"])).shape == (48_842, 108)
    assert source.caveat is None


def test_german():
    source = german.read({"german": real("german")})
    assert pd.get_dummies(source.table.drop(columns=["credit", "sex", "split"])).shape == (1000, 61)
    test = source.table[source.table["split"] == "test"]
    assert ((test["credit"] == "good").sum(), (test["sex"] == "male").sum()) == (139, 145)
    assert source.caveat is None


def test_yaleb():
    table = yaleb.read({"yaleb": real("yaleb/CroppedYale")}).table
    assert table["split"].value_counts().to_dict() == {"train": 190, "test": 1098}
    assert table["split_report"].value_counts().to_dict() == {"train": 190, "test": 2242}


def test_mimic_iv_demo():
    patients = mimic.read_patients(real("mimic_iv_demo"))
    assert len(patients) == patients["subject_id"].nunique() == 100
    assert set(patients["race"].dropna()) == {"white", "black", "other"}
    assert set(patients["insurance"]) == {"Medicare", "Medicaid", "Other"}
