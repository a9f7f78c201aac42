"""Run a method's models over the rows, once, for the probes and the metrics."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from fairpipe.data.prepared import Fold
from fairpipe.evaluation.embeddings import Entry, write_arrays, write_index
from fairpipe.specs import EmbedSpec
from fairpipe.storage import read_json
from fairpipe.training.device import device_name, pick_device
from fairpipe.training.models import load_models, predict, served_subsets


def run(spec: EmbedSpec, results: Path) -> dict[str, Any]:
    folder, fold, device = results / spec.folder, Fold.open(results, spec.split), pick_device()
    parts = {part: fold.positions(part) for part in ("train", "validation", "test")}
    # Shuffled, so that any first part of the stored training rows is a fair sample too.
    parts["train"] = np.random.default_rng(0).permutation(parts["train"])[: spec.train_rows or 0]
    source_rows = fold.prepared.rows["row"].to_numpy()

    entries: list[Entry] = []
    for run_folder in spec.runs:
        method = read_json(results / run_folder / "model.json")["method"]
        for point, model in enumerate(load_models(results / run_folder)):
            model.to(device)
            for subset, audited in served_subsets(method, model.problem):
                torch.manual_seed(0)  # for the methods that sample their embeddings
                arrays: dict[str, Any] = {}
                for part, positions in parts.items():
                    outputs = predict(model, fold.inputs, positions, subset)
                    if spec.train_rows is None:
                        outputs = {"logits": outputs["logits"]}
                    found = {"position": positions, "row": source_rows[positions], **outputs}
                    arrays |= {f"{part}.{name}": values for name, values in found.items()}
                embeddings = [name for name in outputs if name != "logits"]
                entries.append(Entry(f"{len(entries)}.safetensors", point, audited, embeddings))
                write_arrays(folder / entries[-1].file, arrays)
    write_index(folder, entries)
    return {"device": device_name(device)}
