"""Each method's settings and needs. The planner reads these, and so never imports torch."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from fairpipe.settings.base import Settings

Form = Literal["code", "algorithm"]
Conditioning = Literal["label", "attributes"]
"""What a translator preserves: G the label, G^s the label and the attributes."""

OWN_ENCODERS = ("mlp", "cnn", "resnet18")


class Training(Settings):
    """What every method has. The defaults suit a table."""

    encoder: str = "mlp"
    pretrained: bool | str = False
    hidden: tuple[PositiveInt, ...] = (128,)
    width: PositiveInt = 64
    epochs: PositiveInt = 8
    batch_size: Annotated[int, Field(ge=2)] = 64
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.0
    shift: NonNegativeInt = 0
    keep: Literal["best", "last"] = "best"
    mixed_precision: bool = True

    def check(self, attributes: int) -> None:
        """Raise ValueError if these settings cannot serve so many attributes."""


class FatdmSettings(Training):
    omega: NonNegativeFloat = 1.0
    alpha: NonNegativeFloat = 0.1
    form: Form = "code"


class SisaSettings(FatdmSettings):
    gamma: NonNegativeFloat = 1.0
    epsilon: NonNegativeFloat = 1.0
    mask_share: Annotated[float, Field(gt=0, le=1)] = 0.5
    attribute_width: PositiveInt | None = None

    def widths(self, attributes: int) -> tuple[int, int]:
        """Of z_g, and of each attribute's block of z_f. By default the blocks share half of z."""
        block = self.attribute_width or max(self.width // (2 * attributes), 1)
        return self.width - attributes * block, block

    def check(self, attributes: int) -> None:
        if self.widths(attributes)[0] < 1:
            raise ValueError("the attributes' blocks fill z. Raise width or lower attribute_width.")


@dataclass(frozen=True)
class MethodEntry:
    title: str
    implementation: str
    """`module:Class`, imported only by the jobs that run it."""
    settings: type[Training] = Training
    subsets: Literal["ignored", "model_each", "input"] = "ignored"
    """How it serves the subsets of attributes: not at all, by a model each, or as an input."""
    translators: tuple[Conditioning, ...] = ()
    batches_by_domain: bool = False
    rival: str | None = None
    """A method that it is compared with, besides the experiment's first."""


METHODS = {
    "erm": MethodEntry("ERM", "fairpipe.methods.erm:Erm"),
    "fatdm": MethodEntry(
        "FATDM",
        "fairpipe.methods.fatdm:Fatdm",
        FatdmSettings,
        subsets="model_each",
        translators=("label", "attributes"),
    ),
    "sisa": MethodEntry(
        "SISA",
        "fairpipe.methods.sisa:Sisa",
        SisaSettings,
        subsets="input",
        translators=("label", "attributes"),
        batches_by_domain=True,
        rival="fatdm",
    ),
}
