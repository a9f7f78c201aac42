"""Fit G or G^s on the source domains, store its translations, and measure it."""

import logging
from pathlib import Path
from typing import Any

import torch

from fairpipe.data.prepared import Fold
from fairpipe.errors import FairpipeError
from fairpipe.networks.tensors import save_tensors
from fairpipe.specs import TranslateSpec
from fairpipe.storage import write_json
from fairpipe.training.device import device_name, pick_device
from fairpipe.translators import quality
from fairpipe.translators.translations import Translations

log = logging.getLogger(__name__)


def run(spec: TranslateSpec, results: Path) -> dict[str, Any]:
    folder, fold, device = results / spec.folder, Fold.open(results, spec.split), pick_device()
    if len(fold.sources) < 2:
        raise FairpipeError(f"Too few domains: only {fold.sources[0]!r} has rows to translate.")
    translations = Translations(spec, fold, results, device)

    torch.manual_seed(spec.seed)
    translator = translations.new_translator()
    translator.fit(
        translations.examples,
        checkpoint=results / spec.checkpoint,
        checkpoint_seconds=spec.context.checkpoint_seconds,
    )
    translations.translator = translator.eval()

    if translations.gigabytes <= spec.context.disk_budget_gb:
        translations.store()
    figures = quality.measure(translations)
    log.info("%s", ", ".join(f"{name} {value:.2f}" for name, value in figures.items()))
    if fold.inputs.ndim == 4:
        quality.draw_sheet(translations, folder / "samples.png")
    preserves = [fold.prepared.attribute_names[index] for index in spec.preserves]
    about = {"held_out": fold.facts["held_out"], "kind": spec.kind, "preserves": preserves}
    write_json(folder / "quality.json", about | figures)
    save_tensors(results / spec.product, translator.state_dict())
    return {"device": device_name(device)}
