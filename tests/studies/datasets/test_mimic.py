import gzip

import pandas as pd
import pytest
from loopback import serve, with_checksums

from fairpipe.errors import FairpipeError
from fairpipe.studies.datasets import mimic

METADATA = """\
dicom_id,subject_id,study_id,PerformedProcedureStepDescription,ViewPosition,Rows,StudyDate
0a-1,10000032,50414267,"CHEST (PA, LAT)",PA,3056,21830506
0a-2,10000032,50414267,"CHEST (PA, LAT)",LATERAL,3056,21830506
0b-1,11000001,50000002,,,2705,21500101
0c-1,12000002,50000003,,AP,2705,21600101
0d-1,13000003,50000004,,AP,2705,21700101
0e-1,19000009,50000005,,AP,2705,21700101
"""
LABELS = """\
subject_id,study_id,Atelectasis,Cardiomegaly,Consolidation,Edema,Enlarged Cardiomediastinum,\
Fracture,Lung Lesion,Lung Opacity,No Finding,Pleural Effusion,Pleural Other,Pneumonia,\
Pneumothorax,Support Devices
11000001,50000002,,,,,,,,,1.0,,,,,
10000032,50414267,,1.0,,-1.0,,,,,,1.0,,,0.0,
13000003,50000004,,0.0,,1.0,,,,,,,,,,
19000009,50000005,,0.0,,0.0,,,,,,,,,,
"""
PATIENTS = """\
subject_id,gender,anchor_age,anchor_year,anchor_year_group,dod
10000032,F,52,2180,2014 - 2016,2183-09-09
11000001,M,91,2150,2011 - 2013,
12000002,M,30,2161,2011 - 2013,
13000003,F,40,2170,2011 - 2013,
"""
ADMISSIONS = """\
subject_id,hadm_id,admittime,insurance,marital_status,race
10000032,3,2182-01-01 10:00:00,Private,,UNKNOWN
10000032,2,2181-01-01 10:00:00,Medicaid,WIDOWED,BLACK/CAPE VERDEAN
10000032,1,2180-01-01 10:00:00,Medicaid,MARRIED,BLACK/AFRICAN AMERICAN
11000001,4,2150-01-01 10:00:00,Medicare,,WHITE - RUSSIAN
11000001,5,2151-01-01 10:00:00,,,ASIAN
12000002,6,2160-01-01 10:00:00,Medicaid,SINGLE,HISPANIC/LATINO - CUBAN
"""


def release(folder="hosp", race="race", suffix=".gz"):
    tables = {
        "mimic-cxr-2.0.0-metadata.csv": METADATA,
        "mimic-cxr-2.0.0-chexpert.csv": LABELS,
        f"{folder}/patients.csv": PATIENTS,
        f"{folder}/admissions.csv": ADMISSIONS.replace(",race", f",{race}"),
    }
    pack = gzip.compress if suffix else bytes
    return {name + suffix: pack(text.encode()) for name, text in tables.items()}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(content)
    return {"mimic_cxr": root, "mimic_iv": root}


@pytest.mark.parametrize("version", [(), ("hosp", "race", ""), ("core", "ethnicity", ".gz")])
def test_each_image_gets_its_labels_and_one_set_of_attributes(tmp_path, version):
    source = mimic.read(write(tmp_path, release(*version)))
    columns = ["dicom_id", "view", "edema", "pleural_effusion", "gender", "age", "anchor_age"]
    assert source.table[columns].astype(object).fillna("-").to_numpy().tolist() == [
        ["0a-1", "PA", -1, 1, "F", 55, 52],
        ["0a-2", "LATERAL", -1, 1, "F", 55, 52],
        ["0b-1", "-", "-", "-", "M", 91, 91],
        ["0c-1", "AP", "-", "-", "M", 29, 30],  # a study with no report
        ["0d-1", "AP", 1, "-", "F", 40, 40],
        ["0e-1", "AP", 0, "-", "-", "-", "-"],  # not in MIMIC-IV
    ]
    columns = ["race", "insurance", "marital_status"]
    assert source.table.loc[1:4, columns].fillna("-").to_numpy().tolist() == [
        ["black", "Other", "widowed"],
        ["-", "Medicare", "-"],  # two races on record
        ["other", "Medicaid", "single"],
        ["-", "-", "-"],  # never admitted
    ]
    assert source.images.path(1) == tmp_path / "files/p10/p10000032/s50414267/0a-2.jpg"
    assert "6 images" in source.caveat


def test_column_of_blanks_stays_blank(tmp_path):
    stays = b"subject_id,admittime,insurance,marital_status,race\n10000032,2180-01-01,,,\n"
    roots = write(tmp_path, release(suffix="") | {"hosp/admissions.csv": stays})
    assert mimic.read(roots).table[["race", "insurance", "marital_status"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("hosp/patients.csv", PATIENTS.replace("gender", "sex").encode(), "no column 'gender'"),
        ("hosp/patients.csv", (PATIENTS + "13000003,F,4,2170,,\n").encode(), "occurs twice"),
        ("hosp/patients.csv", PATIENTS.replace("\n1", "\n2").encode(), "No patient of"),
        ("hosp/patients.csv", PATIENTS.replace(",52,", ",,").encode(), "patients.csv is damaged"),
        ("hosp/patients.csv", b"", "patients.csv is damaged"),
        ("hosp/patients.csv.gz", gzip.compress(PATIENTS.encode())[:-20], "gz is damaged"),
        ("hosp/patients.csv.gz", PATIENTS.encode(), "gz is damaged"),
        ("mimic-cxr-2.0.0-chexpert.csv", LABELS[:-8].encode(), "chexpert.csv is damaged"),
    ],
    ids=["column", "twice", "strangers", "blank", "empty", "cut gzip", "not gzip", "cut text"],
)
def test_bad_table_is_named(tmp_path, name, content, complaint):
    with pytest.raises(FairpipeError, match=complaint):
        mimic.read(write(tmp_path, release(suffix="") | {name: content}))


def test_wrong_folder_names_the_setting(tmp_path):
    with pytest.raises(FairpipeError, match=r"hosp/patients.*data\.mimic_iv\.root"):
        mimic.index_files("mimic_iv", tmp_path)


@pytest.mark.parametrize("version", [(), ("core", "ethnicity")])
def test_download_takes_the_tables_and_then_only_the_cohort(tmp_path, monkeypatch, version):
    monkeypatch.setenv("PHYSIONET_USERNAME", "ada")
    monkeypatch.setenv("PHYSIONET_PASSWORD", "secret")
    tables = release(*version)
    expected = mimic.read(write(tmp_path, tables))
    files = with_checksums(tables | {name: name.encode() for name in expected.images.names})
    roots = {source: tmp_path / source for source in ["mimic_cxr", "mimic_iv"]}
    with serve(files, account=("ada", "secret")) as host:
        for source, folder in roots.items():
            mimic.download(source, folder, host.url)
        assert set(host.served) == {"SHA256SUMS.txt", *tables}
        source = mimic.read(roots)
        pd.testing.assert_frame_equal(source.table, expected.table)

        mimic.download_images(roots["mimic_cxr"], host.url, source.images.names[2:4])
        present = [row for row in range(6) if source.images.path(row).exists()]
        assert present == [2, 3]

        mimic.index_files("mimic_iv", roots["mimic_iv"])[0].write_bytes(b"changed")
        with pytest.raises(FairpipeError, match="does not match its checksum"):
            mimic.download("mimic_iv", roots["mimic_iv"], host.url)
