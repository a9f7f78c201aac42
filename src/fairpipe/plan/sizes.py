"""Rough estimates of what a job needs. They err on the large side, and change no result."""

from dataclasses import dataclass
from math import ceil, prod
from typing import Any

from fairpipe.settings.experiment import Experiment
from fairpipe.settings.methods import METHODS, Training
from fairpipe.settings.translator import StarGanSettings

BASE_MEMORY_MB = 2500
BASE_MINUTES = 15
RESNET_WEIGHTS_MB = 50
EMBEDDING_MB = 0.01
# One training pass of a ResNet-18 over a megapixel, on a modest GPU.
SECONDS_PER_MEGAPIXEL = 0.04
ACTIVATIONS_MB_PER_MEGAPIXEL = 500
SECONDS_PER_SMALL_STEP = 0.03


@dataclass(frozen=True)
class Sizes:
    experiment: Experiment
    rows: int
    domains: int

    @property
    def megapixels(self) -> float:
        return prod(self.experiment.images.size) / 1e6 if self.experiment.images else 0.0

    @property
    def inputs_mb(self) -> float:
        images = self.experiment.images
        per_row = self.megapixels * (1 if images.colour == "grey" else 3) if images else 0.0005
        return self.rows * per_row

    @property
    def rows_memory_mb(self) -> int:
        return BASE_MEMORY_MB + self.rows // 250

    def prepare(self) -> dict[str, Any]:
        return {
            "threads": 8 if self.experiment.images and self.rows > 10_000 else 1,
            "memory_mb": self.rows_memory_mb,
            "minutes": BASE_MINUTES + self.rows // 1000,
            "disk_mb": self.inputs_mb,
        }

    def extract(self) -> dict[str, Any]:
        return {
            "threads": 4,
            "memory_mb": self.rows_memory_mb,
            "minutes": BASE_MINUTES + ceil(self.rows * self.megapixels * SECONDS_PER_MEGAPIXEL / 6),
            "disk_mb": self.rows * EMBEDDING_MB,
        }

    def grow(self) -> dict[str, Any]:
        boosters = 3 * (1 + len(self.experiment.sensitive))
        return {
            "memory_mb": self.rows_memory_mb,
            "minutes": BASE_MINUTES + boosters * self.rows // 200_000,
            "disk_mb": boosters * (1 + self.rows / 1e6),
        }

    def translate(self, stargan: StarGanSettings | None) -> dict[str, Any]:
        stored = self.inputs_mb * max(self.domains - 2, 1) * (1 - 1 / self.domains)
        # A generator at full width costs about twenty ResNet-18s, and a step runs it three times.
        passes = (
            60 * stargan.steps * stargan.batch_size * (stargan.channels / 64) ** 2 if stargan else 0
        )
        seconds = (passes + 10 * self.rows * self.domains) * self.megapixels * SECONDS_PER_MEGAPIXEL
        return {
            "threads": 4 if stargan and stargan.channels > 32 else 1,
            "memory_mb": self.rows_memory_mb + ceil(50_000 * self.megapixels),
            "minutes": BASE_MINUTES + ceil(seconds / 60),
            "disk_mb": stored if stored <= 1000 * self.experiment.translator.disk_budget_gb else 0,
        }

    def train(self, method: str, settings: Training, models: int) -> dict[str, Any]:
        entry, large = METHODS[method], _is_large(settings)
        masks = 2 ** len(self.experiment.sensitive) if entry.subsets == "input" else 1
        passes = (1 + len(entry.translators)) * masks
        steps = settings.epochs * self.rows / settings.batch_size
        step_megapixels = large * passes * settings.batch_size * self.megapixels
        seconds = steps * (SECONDS_PER_SMALL_STEP + step_megapixels * SECONDS_PER_MEGAPIXEL)
        return {
            "threads": 4 if large else 1,
            "memory_mb": self.rows_memory_mb + ceil(step_megapixels * ACTIVATIONS_MB_PER_MEGAPIXEL),
            "minutes": BASE_MINUTES + ceil(seconds / 60),
            "disk_mb": models * (RESNET_WEIGHTS_MB * min(masks, 2) if large else 0.3),
        }

    def embed(self, settings: Training, outputs: int) -> dict[str, Any]:
        unseen = self.rows * (0.1 + (1 / self.domains if self.domains > 1 else 0.25))
        rows = min(self.rows, self.experiment.embedded_train_rows + unseen)
        file_mb = rows * (settings.width * self.experiment.store_embeddings + 6) * 4 / 1e6
        seconds = outputs * (5 + rows * self.megapixels * SECONDS_PER_MEGAPIXEL)
        return {
            "threads": 4 if _is_large(settings) else 1,
            "memory_mb": self.rows_memory_mb + ceil(4 * file_mb),
            "minutes": BASE_MINUTES + ceil(seconds / 60),
            "disk_mb": outputs * file_mb,
        }

    def judge(self, settings: Training, outputs: int) -> dict[str, Any]:
        """For probing and for evaluating."""
        attributes = len(self.experiment.sensitive)
        fits = outputs * (1 + attributes) + 2**attributes * ceil(self.rows / 100_000)
        return {
            "memory_mb": self.rows_memory_mb + self.rows * settings.width // 100_000,
            "minutes": BASE_MINUTES + ceil(fits * (0.2 + settings.width / 500)),
        }


def _is_large(settings: Training) -> bool:
    return settings.encoder not in ("mlp", "cnn")
