"""Where the Snakefile, the default config and the Slurm profile lie."""

from pathlib import Path

_PACKAGE = Path(__file__).parent

# A wheel carries them inside the package. In a checkout they lie beside src/.
PROJECT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]
