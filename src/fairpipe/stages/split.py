"""Split the rows for one held-out domain, and encode vectors from the training rows alone."""

from pathlib import Path

import numpy as np

from fairpipe.data.arrays import in_pieces, write_pieces
from fairpipe.data.features import Feature, encode, fit_encoding, input_names
from fairpipe.data.prepared import Prepared, write_parquet
from fairpipe.data.splits import TRAIN, assign_splits
from fairpipe.specs import SplitSpec
from fairpipe.storage import write_json


def run(spec: SplitSpec, results: Path) -> None:
    folder, prepared = results / spec.folder, Prepared(results / spec.prepared)
    split = assign_splits(
        prepared.rows, spec.held_out, spec.splits, overlap=prepared.facts["overlap"]
    )
    train = np.flatnonzero(split == TRAIN)
    encoding = names = None
    if prepared.facts["features"]:
        features = [Feature(**feature) for feature in prepared.facts["features"]]
        encoding = fit_encoding(prepared.inputs[train], features)
        names = input_names(encoding)
        pieces = in_pieces(np.arange(len(split)), 50_000)
        encoded = (encode(prepared.inputs[piece], features, encoding) for piece in pieces)
        write_pieces(folder / "inputs.npy", encoded, len(split))
    elif spec.flatten:
        from fairpipe.data.pixels import flatten  # scikit-learn is slow to import

        names = []
        vectors = flatten(prepared.inputs, train, spec.flatten)
        write_pieces(folder / "inputs.npy", [vectors], len(split))
    facts = {
        "prepared": spec.prepared,
        "held_out": spec.held_out,
        "rows": split.value_counts().to_dict(),
        "encoding": encoding,
        "input_names": names,
    }
    write_json(folder / "split.json", facts)
    write_parquet(split.to_frame("split"), results / spec.product)
