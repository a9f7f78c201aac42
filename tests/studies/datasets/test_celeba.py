import io
import zipfile

import pytest
from loopback import WEB_PAGE, serve, sha256

from fairpipe.errors import FairpipeError
from fairpipe.studies.datasets import celeba

# The positions of each image's 1s: 2 attractive, 8 black, 9 blond, 11 brown, 20 male, 39 young.
POSITIVES = {"000001.jpg": {2, 11, 39}, "000002.jpg": {8, 9, 20}, "000003.jpg": {0}}


def attribute_rows(separator, width):
    return "".join(
        separator.join([name, *(f"{1 if at in ones else -1:{width}}" for at in range(40))]) + "\r\n"
        for name, ones in POSITIVES.items()
    )


ATTRIBUTES = "3\r\n" + " ".join(celeba.ATTRIBUTES) + " \r\n" + attribute_rows(" ", 2)
PARTITION = "000003.jpg 2\r\n000001.jpg 0\r\n000002.jpg 1\r\n"
TABLES = {
    "list_attr_celeba.txt": ATTRIBUTES,
    "list_eval_partition.txt": PARTITION,
    "identity_CelebA.txt": "000001.jpg 2880\n000002.jpg 2880\n000003.jpg 7\n",
}
OFFICIAL = TABLES | {"img_align_celeba/000001.jpg": ""}
DRIVE = {
    "Anno/list_attr_celeba.txt": ATTRIBUTES,
    "Anno/identity_CelebA.txt": TABLES["identity_CelebA.txt"],
    "Eval/list_eval_partition.txt": PARTITION,
    "Img/img_align_celeba/000001.jpg": "",
}
KAGGLE = {
    "list_attr_celeba.csv": f"image_id,{','.join(celeba.ATTRIBUTES)}\n{attribute_rows(',', 1)}",
    "list_eval_partition.csv": "image_id,partition\n" + PARTITION.replace(" ", ","),
    "img_align_celeba/img_align_celeba/000001.jpg": "",
}


def read(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return celeba.read({"celeba": root})


@pytest.mark.parametrize(
    ("files", "identities"),
    [(OFFICIAL, [2880, 2880, 7]), (DRIVE, [2880, 2880, 7]), (KAGGLE, list(POSITIVES))],
    ids=["official", "drive", "kaggle"],
)
def test_every_layout_gives_the_same_table(tmp_path, files, identities):
    source = read(tmp_path, files)
    columns = ["5_o_clock_shadow", "attractive", "male", "young", "hair", "split"]
    assert source.table[columns].fillna("-").to_numpy().tolist() == [
        [0, 1, 0, 1, "brown", "train"],
        [0, 0, 1, 0, "-", "train"],  # two hair colours
        [1, 0, 0, 0, "-", "test"],
    ]
    assert list(source.table["identity"]) == identities
    assert source.images.path(0).is_file()
    assert "has 3 of" in source.caveat


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("list_attr_celeba.txt", ATTRIBUTES[:-30], "41 fields"),
        ("list_attr_celeba.txt", ATTRIBUTES.partition("000003")[0], "announces 3 rows and has 2"),
        ("list_attr_celeba.txt", ATTRIBUTES.replace("Male ", ""), "40 attributes"),
        ("list_attr_celeba.txt", ATTRIBUTES.replace("-1", " 0"), "holds '0'"),
        ("list_attr_celeba.txt", WEB_PAGE.decode(), "DOCTYPE"),
        ("list_eval_partition.txt", PARTITION[:14], "no line for '000001.jpg'"),
        ("list_eval_partition.txt", PARTITION.replace(" 2", " 3"), "holds '3'"),
    ],
    ids=["cut", "cut at a line", "column", "recoded", "web page", "cut partition", "fourth part"],
)
def test_bad_table_is_named(tmp_path, name, text, complaint):
    with pytest.raises(FairpipeError, match=f"{name} is damaged.*{complaint}"):
        read(tmp_path, OFFICIAL | {name: text})


def test_tables_without_images_are_refused(tmp_path):
    with pytest.raises(FairpipeError, match=r"img_align_celeba.*data\.celeba\.root"):
        read(tmp_path, TABLES)


def test_quota_page_says_where_to_put_the_archive_and_that_works(tmp_path, monkeypatch):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        zipped.writestr("img_align_celeba/000001.jpg", b"picture")
    files = {name: text.encode() for name, text in TABLES.items()}
    files["img_align_celeba.zip"] = archive.getvalue()
    monkeypatch.setattr(celeba, "CHECKSUMS", {name: sha256(file) for name, file in files.items()})
    monkeypatch.setattr(celeba, "OFFICIAL_IMAGES", 3)
    place = tmp_path / "img_align_celeba.zip"
    with serve(files | {place.name: WEB_PAGE}) as host:
        with pytest.raises(FairpipeError, match=f"quota.*put it at {place}"):
            celeba.download("celeba", tmp_path, host.url)
        place.write_bytes(archive.getvalue())
        celeba.download("celeba", tmp_path, host.url)
    source = celeba.read({"celeba": tmp_path})
    assert source.images.path(0).read_bytes() == b"picture"
    assert source.caveat is None
