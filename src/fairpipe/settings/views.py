"""The papers' tables and figures, each declared as a view of some experiments."""

from dataclasses import dataclass, field
from typing import Any, Literal

Need = Literal["prepared", "metrics", "probes"]


@dataclass(frozen=True)
class View:
    title: str
    builder: str
    """`module:function` in `fairpipe.reporting`. It takes the title and each experiment's results."""
    experiments: tuple[str, ...]
    needs: tuple[Need, ...] = ("metrics",)
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def module(self) -> str:
        return f"fairpipe.reporting.{self.builder.partition(':')[0]}"


VIEWS = {
    "table14": View(
        "Table 14. Edema (image rotation): performance and fairness on each subset",
        "sisa_tables:by_subset",
        ("edema",),
        ("metrics", "probes"),
        {"probes": True},
    ),
}
