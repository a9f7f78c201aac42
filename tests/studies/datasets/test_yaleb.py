import io
import zipfile

import pandas as pd
import pytest
from loopback import serve

from fairpipe.errors import FairpipeError
from fairpipe.studies.datasets import yaleb
from fairpipe.studies.stand_ins.yaleb import draw

PGM = b"P5\n3 2\n255\n" + bytes([0, 50, 100, 150, 200, 250])
NAMES = [
    "yaleB02_P00.info",
    "yaleB02_P00A+000E+90.pgm",
    "yaleB02_P00A+025E+00.pgm",
    "yaleB02_P00A+070E+45.pgm",
    "yaleB02_P00A+095E+00.pgm",
    "yaleB02_P00A+110E+40.pgm",
    "yaleB02_P00A+110E+65.pgm",
    "yaleB02_P00A-060E-20.pgm",
    "yaleB02_P00A-070E-35.pgm.bad",
    "yaleB02_P00A-085E-20.pgm",
    "yaleB02_P00_Ambient.pgm",
    "WS_FTP.LOG",
]


@pytest.fixture
def root(tmp_path):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in NAMES:
            archive.writestr(f"CroppedYale/yaleB02/{name}", PGM)
    with serve({"CroppedYale.zip": buffer.getvalue()}) as host:
        yaleb.download("yaleb", tmp_path, host.url)
    return tmp_path


@pytest.mark.parametrize("subfolder", [".", "CroppedYale"])
def test_names_give_the_lights_of_both_protocols(root, subfolder):
    source = yaleb.read({"yaleb": root / subfolder})
    columns = ["azimuth", "elevation", "light", "split", "light_report", "split_report"]
    assert source.table[columns].fillna("-").to_numpy().tolist() == [
        [0, 90, "-", "-", "front", "test"],
        [25, 0, "front", "train", "front", "test"],
        [70, 45, "upper_right", "test", "upper_right", "test"],
        [95, 0, "-", "-", "lower_right", "test"],
        [110, 40, "upper_right", "train", "upper_right", "test"],  # person 2: the second light
        [110, 65, "upper_right", "test", "upper_right", "train"],
        [-60, -20, "lower_left", "test", "lower_left", "test"],
        [-70, -35, "-", "-", "lower_left", "test"],  # the second light, but flagged
        [-85, -20, "lower_left", "train", "lower_left", "test"],
    ]
    assert set(source.table["person"]) == {"yaleB02"}
    assert source.images.open(7).getpixel((1, 1)) == 200
    assert "9 images of 3x2" in source.caveat


def test_full_set_has_190_training_images_under_both_protocols(tmp_path):
    draw({"yaleb": tmp_path}, 4000)
    table = yaleb.read({"yaleb": tmp_path}).table
    assert table["split"].value_counts().to_dict() == {"train": 190, "test": 34 * 38 - 190}
    assert table["split_report"].value_counts().to_dict() == {"train": 190, "test": 2242}
    for light, split in [("light", "split"), ("light_report", "split_report")]:
        training = table[table[split] == "train"]
        assert (pd.crosstab(training["person"], training[light]) == 1).all(axis=None)
    assert len(table[table["split"] == "train"].groupby(["azimuth", "elevation"])) == 34
    tested = table.loc[table["split_report"] == "test", "light_report"]
    assert (tested == "front").mean() == pytest.approx(0.356, abs=5e-4)


def test_wrong_layout_shows_the_right_one(root):
    with pytest.raises(FairpipeError, match=r"CroppedYale/yaleB01/.*data\.yaleb\.root"):
        yaleb.index_files("yaleb", root / "CroppedYale/yaleB02")
