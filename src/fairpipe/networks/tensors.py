"""Tensors on disk, in safetensors files that carry a format version and a checksum."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from fairpipe.errors import FairpipeError
from fairpipe.storage import FORMAT, atomic, check_format


def save_tensors(path: Path, tensors: Mapping[str, Tensor], notes: object = None) -> None:
    """Store `tensors`, and with them `notes`: anything that JSON can hold."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header = {"format": FORMAT, "notes": notes, "sha256": _checksum(tensors, notes)}
    with atomic(path) as scratch:
        # One metadata key, since safetensors writes several in no fixed order.
        scratch.write_bytes(save(tensors, {"fairpipe": json.dumps(header)}))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["fairpipe"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        check_format(header["format"], path)
        if header["sha256"] != _checksum(tensors, header["notes"]):
            raise ValueError("its checksum does not match")
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise FairpipeError(
            f"{path} is damaged ({error}) and was not loaded. Delete it to have it made again."
        ) from error
    return tensors, header["notes"]


def _checksum(tensors: Mapping[str, Tensor], notes: object) -> str:
    digest = hashlib.sha256(json.dumps(notes).encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
