"""Finding a dataset's files in the folder that a user names."""

from pathlib import Path

from fairpipe.errors import FairpipeError


def locate(root: Path, *candidates: str, source: str) -> Path:
    """The first of `candidates`, relative to `root`, that exists."""
    if not root.is_dir():
        raise FairpipeError(f"data.{source}.root: {root} is not a folder.")
    for candidate in candidates:
        if (root / candidate).exists():
            return root / candidate
    raise FairpipeError(
        f"{root} holds no {' or '.join(candidates)}. "
        f"Set data.{source}.root to a folder in the official layout (docs/datasets.md)."
    )
