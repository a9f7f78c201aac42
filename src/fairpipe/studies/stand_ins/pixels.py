"""The last steps of drawing any stand-in image."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def to_bytes(brightness: ArrayLike) -> NDArray[np.uint8]:
    """Brightness from 0 to 1 as 8-bit values, clipped."""
    return np.rint(255 * np.clip(brightness, 0, 1)).astype(np.uint8)


def with_grain(rng: np.random.Generator, brightness: NDArray[np.floating]) -> NDArray[np.uint8]:
    return to_bytes(brightness + 0.02 * rng.standard_normal(brightness.shape, dtype=np.float32))
