"""Settings of the translators G and G^s."""

from typing import Literal, Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from fairpipe.settings.base import Settings

TranslatorKind = Literal["stargan", "rotation", "gaussian"]


class StarGanSettings(Settings):
    """The defaults are those of Choi et al. (2018), with the SISA authors' steps and batch."""

    generator: Literal["paper", "light", "turning"] = "paper"
    """The other two are our own, for short runs on a CPU. `turning` suits rotated domains only."""
    steps: PositiveInt = 10_000
    """Of the critic. The generator takes one step in every `critic_steps`."""
    batch_size: PositiveInt = 6
    channels: PositiveInt = 64
    residual_blocks: NonNegativeInt = 6
    critic_layers: PositiveInt = 6
    critic_steps: PositiveInt = 5
    learning_rate: PositiveFloat = 1e-4
    lambda_cls: NonNegativeFloat = 1.0
    lambda_rec: NonNegativeFloat = 10.0
    lambda_gp: NonNegativeFloat = 10.0

    @model_validator(mode="after")
    def _check_steps(self) -> Self:
        if self.steps < self.critic_steps:
            raise ValueError(
                f"steps must be at least critic_steps ({self.critic_steps}), "
                "or the generator is never trained."
            )
        return self


class TranslatorSettings(Settings):
    kind: TranslatorKind | Literal["auto"] = "auto"
    shared: bool = True
    seed: NonNegativeInt = 0
    disk_budget_gb: NonNegativeFloat = 20.0
    stargan: StarGanSettings = StarGanSettings()
