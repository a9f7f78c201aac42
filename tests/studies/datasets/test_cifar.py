import pickle
import struct
import tarfile
from dataclasses import replace

import pytest
from loopback import serve, sha256

from fairpipe.errors import FairpipeError
from fairpipe.studies.datasets import cifar

# Red is 10 but for 99 in the first row's second pixel; green is 20 and blue 200.
IMAGE = bytes([10, 99] + [10] * 1022 + [20] * 1024 + [200] * 1024)
BLACK = bytes(3072)


def python2_pickle(images, **labels):
    """A batch, opcode by opcode as Python 2 and the NumPy of 2009 wrote it."""

    def text(value):
        return b"T" + struct.pack("<i", len(value)) + value

    dtype = b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"  # noqa: E501
    array = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
    shape = b"K%cM\x00\x0c\x86" % len(images)
    array += b"(K\x01" + shape + dtype + b"\x89" + text(b"".join(images)) + b"tb"
    lists = [
        text(key.encode()) + b"](" + b"".join(b"K%c" % number for number in numbers) + b"e"
        for key, numbers in labels.items()
    ]
    return b"\x80\x02}(" + text(b"data") + array + b"".join(lists) + b"u."


TEN = {f"data_batch_{n}": [n, n + 4] for n in range(1, 6)} | {"test_batch": [0, 2]}
LAYOUTS = {
    "cifar-10-batches-bin": {
        f"{name}.bin": bytes([a]) + BLACK + bytes([b]) + IMAGE for name, (a, b) in TEN.items()
    },
    "cifar-10-batches-py": {
        name: python2_pickle([BLACK, IMAGE], labels=labels) for name, labels in TEN.items()
    },
    "cifar-100-binary": {
        "train.bin": bytes([11, 19]) + BLACK + bytes([4, 0]) + IMAGE,
        "test.bin": bytes([13, 99]) + BLACK,
    },
    "cifar-100-python": {
        "train": python2_pickle([BLACK, IMAGE], fine_labels=[19, 0], coarse_labels=[11, 4]),
        "test": python2_pickle([BLACK], fine_labels=[99], coarse_labels=[13]),
    },
}


def write(root, layout, **changes):
    (root / layout).mkdir()
    for name, content in (LAYOUTS[layout] | changes).items():
        (root / layout / name).write_bytes(content)
    return root


def assert_second_image_is_right(source):
    image = source.images.open(1)
    assert image.size == (32, 32)
    assert [image.getpixel(at) for at in [(1, 0), (0, 1)]] == [(99, 20, 200), (10, 20, 200)]


@pytest.mark.parametrize("layout", ["cifar-10-batches-bin", "cifar-10-batches-py"])
def test_cifar10(tmp_path, layout):
    source = cifar.read({"cifar10": write(tmp_path, layout)})
    table = source.table
    assert list(table["class"][:4]) == ["automobile", "dog", "bird", "frog"]
    assert set(table["class"][table["alive"] == 0]) == {"airplane", "automobile", "ship", "truck"}
    assert list(table["split"]) == ["train"] * 10 + ["test"] * 2
    assert_second_image_is_right(source)


@pytest.mark.parametrize("layout", ["cifar-100-binary", "cifar-100-python"])
def test_cifar100_from_inside_its_folder(tmp_path, layout):
    source = cifar.read({"cifar100": write(tmp_path, layout) / layout})
    assert source.table[["fine", "coarse", "split"]].to_numpy().tolist() == [
        ["cattle", "large_omnivores_and_herbivores", "train"],
        ["apple", "fruit_and_vegetables", "train"],
        ["worm", "non-insect_invertebrates", "test"],
    ]
    assert_second_image_is_right(source)
    assert "has 3 of" in source.caveat


def test_rebuilt_copy_of_full_size_gets_a_caveat(tmp_path, monkeypatch):
    monkeypatch.setattr(cifar, "OFFICIAL_IMAGES", 12)
    write(tmp_path, "cifar-10-batches-bin")
    assert "another order" in cifar.read({"cifar10": tmp_path}).caveat
    opening = b"".join(bytes([label]) + BLACK for label in [6, 9, 9, 4, 1, 1, 2, 7, 8, 3])
    (tmp_path / "cifar-10-batches-bin/data_batch_1.bin").write_bytes(opening)
    monkeypatch.setattr(cifar, "OFFICIAL_IMAGES", 20)
    assert cifar.read({"cifar10": tmp_path}).caveat is None


@pytest.mark.parametrize(
    ("layout", "name", "content", "complaint"),
    [
        ("cifar-100-binary", "test.bin", bytes(3000), "records of 3074 bytes"),
        ("cifar-100-binary", "test.bin", bytes([99, 13]) + BLACK, "out of range"),
        ("cifar-100-python", "test", LAYOUTS["cifar-100-python"]["test"][:-99], "truncated"),
        ("cifar-100-python", "test", python2_pickle([BLACK], labels=[1]), "coarse_labels"),
        ("cifar-100-python", "test", pickle.dumps([1, 2]), "not one of CIFAR's"),
    ],
    ids=["cut", "labels swapped", "cut pickle", "CIFAR-10's", "other pickle"],
)
def test_bad_batch_is_named(tmp_path, layout, name, content, complaint):
    with pytest.raises(FairpipeError, match=f"{name} is damaged.*{complaint}"):
        cifar.read({"cifar100": write(tmp_path, layout, **{name: content})})


def test_pickle_runs_no_code(tmp_path):
    makes_folder = b"cos\nmkdir\n(V%s\ntR." % bytes(tmp_path / "made")
    with pytest.raises(FairpipeError, match=r"asks for os\.mkdir"):
        cifar.read({"cifar100": write(tmp_path, "cifar-100-python", test=makes_folder)})
    assert not (tmp_path / "made").exists()


def test_folders_of_image_files_are_refused(tmp_path):
    (tmp_path / "train/apple").mkdir(parents=True)
    with pytest.raises(FairpipeError, match=r"cifar-10-batches-bin.*data\.cifar10\.root"):
        cifar.index_files("cifar10", tmp_path)
    with pytest.raises(FairpipeError, match="a folder in place of a batch file"):
        cifar.index_files("cifar100", tmp_path)


@pytest.mark.parametrize("form", ["binary", "python"])
def test_archive_is_checked_whether_downloaded_or_placed_by_hand(tmp_path, monkeypatch, form):
    layout, folder = f"cifar-100-{form}", tmp_path / "download"
    folder.mkdir()
    archive = (folder if form == "python" else tmp_path) / f"{layout}.tar.gz"
    with tarfile.open(archive, "w:gz") as tarred:
        tarred.add(write(tmp_path, layout) / layout, layout)
    with serve({archive.name: archive.read_bytes()}) as host:
        with pytest.raises(FairpipeError, match="wrong checksum"):
            cifar.download("cifar100", folder, host.url)
        release = cifar.RELEASES["cifar100"]
        pinned = replace(getattr(release, form), sha256=sha256(archive.read_bytes()))
        monkeypatch.setitem(cifar.RELEASES, "cifar100", replace(release, **{form: pinned}))
        cifar.download("cifar100", folder, host.url)
    assert bool(host.served) == (form == "binary")
    assert_second_image_is_right(cifar.read({"cifar100": folder}))
