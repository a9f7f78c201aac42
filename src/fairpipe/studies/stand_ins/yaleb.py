"""Patterned domes under Yale B's 64 lights, laid out as its cropped release."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter

from fairpipe.studies.datasets.yaleb import CLUSTERS, FOLDER, Light
from fairpipe.studies.stand_ins.pixels import with_grain

HEIGHT, WIDTH = 48, 42
PEOPLE = [f"yaleB{number:02}" for number in range(1, 40) if number != 14]
ELEVATIONS = {
    0: [-35, -20, 0, 20, 45, 90], 5: [-10, 10], 10: [-20, 0], 15: [20], 20: [-40, -10, 10],
    25: [0], 35: [-20, 15, 40, 65], 50: [-40, 0], 60: [-20, 20], 70: [-35, 0, 45], 85: [-20, 20],
    95: [0], 110: [-20, 15, 40, 65], 120: [0], 130: [20],
}  # fmt: skip
"""By azimuth, which occurs with both signs."""
FLAGGED_BAD = (50, -40)


def draw(roots: Mapping[str, Path], rows: int) -> None:
    """`rows` sets the number of people, up to the release's 38, at 34 usable lights each."""
    rng = np.random.default_rng(0)
    lights = sorted({(a * sign, e) for a in ELEVATIONS for e in ELEVATIONS[a] for sign in (-1, 1)})
    shadings = {light: _shading(light) for light in lights}
    people = max(2, round(rows / sum(map(len, CLUSTERS.values()))))
    for person in PEOPLE[:people]:
        folder = roots["yaleb"] / FOLDER / person
        folder.mkdir(parents=True, exist_ok=True)
        face = _blotches(rng)
        for light, shading in shadings.items():
            albedo = 0.6 + 0.1 * face + 0.13 * _blotches(rng)
            name = f"{person}_P00A{light[0]:+04}E{light[1]:+03}.pgm"
            name += ".bad" if light == FLAGGED_BAD else ""
            Image.fromarray(with_grain(rng, albedo * shading)).save(folder / name, "PPM")
        Image.new("L", (64, 48)).save(folder / f"{person}_P00_Ambient.pgm")
        (folder / f"{person}_P00.info").write_text(f"{person}_P00_Ambient.pgm\n")


def _blotches(rng: np.random.Generator) -> NDArray[np.float64]:
    field = gaussian_filter(rng.standard_normal((HEIGHT, WIDTH)), sigma=2.5, mode="wrap")
    return field / field.std()


def _shading(light: Light) -> NDArray[np.float64]:
    """A matt dome, lit from one side and faintly from all."""
    azimuth, elevation = np.radians(light)
    up = np.linspace(0.7, -0.7, HEIGHT)[:, None]
    right = np.linspace(0.7, -0.7, WIDTH)  # the subject's right is the image's left
    forward = np.sqrt(1 - up**2 - right**2)
    level = right * np.sin(azimuth) + forward * np.cos(azimuth)
    return 0.15 + 0.85 * np.maximum(0, level * np.cos(elevation) + up * np.sin(elevation))
