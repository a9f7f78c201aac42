"""The one error that is shown as a message, not as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class FairpipeError(Exception):
    """A problem that the user can fix. The message names the cause and the remedy."""


def listing(values: Iterable[object], limit: int = 12) -> str:
    shown = [repr(str(value)) for value in values]
    more = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + more


def suggestion(wrong: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or all of them if none is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(str(wrong).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(by_folded.values(), limit=30)}."
