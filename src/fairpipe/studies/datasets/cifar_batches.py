"""CIFAR's two formats of batch file: plain records, and Python 2 pickles."""

import io
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpipe.studies.layout import damaged, parsing

IMAGE_BYTES = 3 * 32 * 32


def read_batch(path: Path, keys: Sequence[str]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The labels, a column for each of a pickle's `keys`, and the images, channels last."""
    with parsing(path):
        records = _binary(path, len(keys)) if path.suffix == ".bin" else _pickled(path, keys)
        labels, planes = np.hsplit(records, [len(keys)])
        return labels, planes.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)


def _binary(path: Path, labels: int) -> NDArray[np.uint8]:
    content = np.fromfile(path, dtype=np.uint8)
    if not content.size or content.size % (labels + IMAGE_BYTES):
        raise damaged(path, f"it does not divide into records of {labels + IMAGE_BYTES} bytes")
    return content.reshape(-1, labels + IMAGE_BYTES)


def _pickled(path: Path, keys: Sequence[str]) -> NDArray[np.uint8]:
    try:
        batch = _InertUnpickler(io.BytesIO(path.read_bytes()), encoding="latin1").load()
        _version, _shape, _dtype, column_major, content = batch["data"].state
        planes = np.frombuffer(content.encode("latin1"), dtype=np.uint8)
        labels = np.array([batch[key] for key in keys], dtype=np.uint8).T
    except (pickle.UnpicklingError, LookupError, AttributeError, TypeError, OverflowError) as error:
        raise damaged(path, f"not one of CIFAR's pickles: {error}") from error
    order: Any = "F" if column_major else "C"
    return np.hstack([labels, planes.reshape((len(labels), IMAGE_BYTES), order=order)])


class _Inert:
    """Takes the place of NumPy's classes, and only keeps what the pickle hands it."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        self.state = state


class _InertUnpickler(pickle.Unpickler):
    """A pickle runs whatever it names. Here no name leads to real code, not even NumPy's."""

    def find_class(self, module: str, name: str) -> type[_Inert]:
        if module.partition(".")[0] != "numpy":
            raise pickle.UnpicklingError(f"it asks for {module}.{name}")
        return _Inert
