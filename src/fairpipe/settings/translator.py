"""Settings of the translators G and G^s."""

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from fairpipe.settings.base import Settings

TranslatorKind = Literal["stargan", "rotation", "gaussian"]


class StarGanSettings(Settings):
    """The defaults are those of Choi et al. (2018), with the SISA authors' steps and batch."""

    generator: Literal["paper", "light", "turning"] = "paper"
    """The other two are our own, for short runs on a CPU. `turning` suits rotated domains only."""
    steps: PositiveInt = 10_000
    batch_size: PositiveInt = 6
    channels: PositiveInt = 64
    residual_blocks: NonNegativeInt = 6
    critic_layers: PositiveInt = 6
    critic_steps: PositiveInt = 5
    learning_rate: PositiveFloat = 1e-4
    lambda_cls: NonNegativeFloat = 1.0
    lambda_rec: NonNegativeFloat = 10.0
    lambda_gp: NonNegativeFloat = 10.0


class TranslatorSettings(Settings):
    kind: TranslatorKind | Literal["auto"] = "auto"
    shared: bool = True
    seed: NonNegativeInt = 0
    disk_budget_gb: NonNegativeFloat = 20.0
    stargan: StarGanSettings = StarGanSettings()
