"""This machine's GPUs, found without importing torch."""

import os
import shutil
import subprocess
from pathlib import Path

from fairpipe.locks import try_lock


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
    """Show this process one GPU that no other job holds. Snakemake only counts them."""
    if len(gpus := local_gpus()) > 1:
        free = (gpu for gpu in gpus if try_lock(locks / f"gpu-{gpu}.lock") is not None)
        # None is free only if the user let more jobs run than there are GPUs.
        os.environ["CUDA_VISIBLE_DEVICES"] = next(free, gpus[os.getpid() % len(gpus)])
