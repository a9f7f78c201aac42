import pytest
from loopback import serve, sha256

from fairpipe.errors import FairpipeError
from fairpipe.studies.datasets import german

RECORDS = """\
A11 6 A34 A43 1100 A65 A75 4 A91 A101 3 A121 67 A143 A152 2 A173 1 A192 A201 1
A12 48 A32 A410 5900 A61 A73 2 A92 A101 2 A121 22 A143 A152 1 A173 1 A191 A201 2
A14 12 A34 A46 2000 A61 A74 2 A93 A101 3 A121 49 A143 A152 1 A172 2 A191 A201 1
A11 42 A32 A42 7800 A61 A74 2 A94 A103 4 A122 45 A143 A153 1 A173 2 A191 A202 1
A11 24 A33 A40 4800 A61 A73 3 A95 A101 4 A124 53 A143 A153 2 A173 2 A191 A201 2
"""


def read(root, text):
    (root / "german.data").write_text(text)
    return german.read({"german": root})


def test_sex_and_credit_are_decoded_and_the_last_fifth_is_the_test_set(tmp_path):
    source = read(tmp_path, RECORDS)
    assert source.table[["amount", "age", "sex", "credit", "split"]].to_numpy().tolist() == [
        [1100, 67, "male", "good", "train"],
        [5900, 22, "female", "bad", "train"],
        [2000, 49, "male", "good", "train"],
        [7800, 45, "male", "good", "train"],
        [4800, 53, "female", "bad", "test"],
    ]
    assert len(source.table.select_dtypes("number").columns) == 7
    assert source.caveat


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (RECORDS[:-20], "21 fields"),
        ("   1" * 25, "21 fields"),  # german.data-numeric
        (RECORDS.replace("A201 2", "A201 0"), "credit holds '0'"),
        (RECORDS.replace("A95", "A96"), "status_and_sex holds 'A96'"),
    ],
    ids=["cut", "numeric", "label", "status"],
)
def test_bad_file_is_explained(tmp_path, text, complaint):
    with pytest.raises(FairpipeError, match=complaint):
        read(tmp_path, text)


def test_download_is_checked(tmp_path, monkeypatch):
    with serve({"german.data": RECORDS.encode()}) as host:
        with pytest.raises(FairpipeError, match="wrong checksum"):
            german.download("german", tmp_path, host.url)
        monkeypatch.setattr(german, "SHA256", sha256(RECORDS.encode()))
        german.download("german", tmp_path, host.url)
    assert german.read({"german": tmp_path}).caveat is None
