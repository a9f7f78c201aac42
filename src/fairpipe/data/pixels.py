"""Images as flat vectors, for experiments that set `images.flatten`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import StandardScaler, scale


def flatten(images: NDArray[Any], train: NDArray[np.int64], recipe: str) -> NDArray[np.float32]:
    pixels = images.reshape(len(images), -1).astype(np.float64)
    if recipe == "scaled":
        return (pixels / 255).astype(np.float32)
    # Lighting multiplies brightness. The logarithm makes it additive, and so easier to remove.
    relative = scale(np.log1p(pixels), axis=1)
    return StandardScaler().fit(relative[train]).transform(relative).astype(np.float32)
