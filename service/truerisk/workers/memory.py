"""Keeping the memory of a `serve` or `worker` process flat, and its pauses short."""

import ctypes
import gc
import platform

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


def return_large_buffers() -> None:
    """By default glibc gives each thread a heap, which keeps room for the largest results that ever passed through."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 2**20)


def settle() -> None:
    """Once everything is loaded: collect garbage often, and never again look through what is here now."""
    gc.freeze()
    gc.set_threshold(2_000)
