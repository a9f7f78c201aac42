"""This machine's GPUs and cores, shared out without importing torch."""

import os
import shutil
import subprocess
from itertools import count
from pathlib import Path

from fairpipe.locks import try_lock

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
"""By which the numerical libraries learn how many cores to use."""


def local_gpus() -> list[str]:
    """The ids that CUDA_VISIBLE_DEVICES would take."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in visible.split(",") if gpu not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return answer.stdout.split() if answer.returncode == 0 else []


def take_free_gpu(locks: Path) -> None:
    """Show this process one GPU, among those with the fewest jobs. Snakemake only counts them."""
    if len(gpus := local_gpus()) > 1:
        # A GPU's second seat is taken only if the user lets more jobs run than there are GPUs.
        seats = ((gpu, locks / f"gpu-{gpu}-{seat}.lock") for seat in count() for gpu in gpus)
        try:
            chosen = next(gpu for gpu, lock in seats if try_lock(lock) is not None)
        except OSError:  # a file system without locks
            chosen = gpus[os.getpid() % len(gpus)]
        os.environ["CUDA_VISIBLE_DEVICES"] = chosen
