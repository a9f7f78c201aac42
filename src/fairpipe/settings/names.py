"""Readable names for a table's columns and values. Only the report shows them."""

from typing import Any, Self

from pydantic import Field, model_validator

from fairpipe.settings.base import Settings
from fairpipe.settings.variables import Text


class ColumnNames(Settings):
    name: Text | None = None
    values: dict[Text, Text] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _accept_name_alone(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        names = list(self.values.values())
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"two values are named {min(repeated)!r}. To merge them, use levels.")
        return self


Names = dict[Text, ColumnNames]
"""By column."""
