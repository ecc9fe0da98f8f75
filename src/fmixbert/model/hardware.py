"""Which device and number format to compute in."""

import ctypes
import os
import platform
from functools import cache

import torch

# Packed batches never repeat a shape, so oneDNN's two kernel caches would only fill with gigabytes
# of kernels that are not used again. One step needs fewer than this.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@cache
def keep_freed_memory() -> None:
    """glibc hands large tensors back to the kernel, and page faults take a fifth of a step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
        ctypes.CDLL(None).mallopt(most_mappings, 0)


def share_cores(processes: int) -> None:
    """Take this process's part of a machine on which several train at once."""
    torch.set_num_threads(max(1, torch.get_num_threads() // processes))


def has_fast_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32, so only instructions count."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
