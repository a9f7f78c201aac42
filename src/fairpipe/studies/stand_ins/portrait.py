"""A cartoon head and shoulders. Its cues are invented and say nothing about real people."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from fairpipe.studies.stand_ins.pixels import to_bytes, with_grain

WIDTH, HEIGHT = 44, 54


def draw_portrait(
    rng: np.random.Generator,
    *,
    shirt: ArrayLike,
    skin: ArrayLike,
    hair: ArrayLike,
    backdrop: ArrayLike,
    long_hair: bool,
    smiling: bool = False,
    big_nose: bool = False,
) -> NDArray[np.uint8]:
    """Colours are red, green and blue from 0 to 1. Everything survives a central square crop."""
    canvas = Image.new("RGB", (WIDTH, HEIGHT), _ink(backdrop))
    pen = ImageDraw.Draw(canvas)
    x, y = rng.integers(-1, 2, 2) + np.array([WIDTH // 2, 23])

    def oval(right: int, down: int, half_width: int, half_height: int, colour: ArrayLike) -> None:
        left, top = x + right - half_width, y + down - half_height
        pen.ellipse((left, top, left + 2 * half_width, top + 2 * half_height), _ink(colour))

    if long_hair:
        oval(0, 0, 16, 17, hair)
    oval(0, -6, 12, 11, hair)
    oval(0, 27, 23, 15, shirt)
    oval(0, 1, 10, 12, skin)
    for side in (-1, 1):
        oval(5 * side, -4, 1, 1, (0.05, 0.05, 0.05))
    nose = 4 if big_nose else 1
    oval(0, 0, nose, nose, np.multiply(skin, 0.65))
    if smiling:
        pen.chord((x - 6, y + 2, x + 6, y + 11), 0, 180, "white")
    else:
        pen.line((x - 3, y + 8, x + 3, y + 8), "black")
    return with_grain(rng, np.asarray(canvas) / 255)


def _ink(colour: ArrayLike) -> tuple[int, ...]:
    return tuple(to_bytes(colour).tolist())
