"""Where a job computes, and what it says when the numbers stop being numbers."""

import ctypes
import platform

import torch
from torch import Tensor

from fairpipe.errors import FairpipeError

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def pick_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def tune_process(*, keep_freed_memory: bool) -> None:
    """For a process that is one job. None of this can be undone in all of its threads."""
    torch.set_flush_denormal(True)  # weight decay leaves denormal numbers, which a CPU crawls over
    # Else glibc hands large activations back after each step, and faults them in at the next.
    if keep_freed_memory and pick_device().type == "cpu" and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, -1)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU, {torch.get_num_threads()} thread(s)"


def require_finite(loss: Tensor, step: int, setting: str) -> None:
    if not torch.isfinite(loss):
        raise FairpipeError(f"The loss became {loss.item()} at step {step + 1}. Lower {setting}.")
