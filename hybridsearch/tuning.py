"""Memory settings for commands and workers, Dask's included."""

import atexit
import ctypes
import functools
import gc
import sys


@functools.cache
def tune_process() -> None:
    """Make garbage collection rarer, and have malloc keep freed memory for the next chunk."""
    # Sweeping the libraries for garbage, as they load and at exit, would be a quarter of start-up.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # If glibc handed each chunk's arrays back, a seventh of the time would go on page faults.
    if sys.platform == "linux":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # as in malloc.h
        for option, megabytes in ((trim_threshold, 512), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


def release_memory() -> None:
    """Hand back the freed memory that lies in pieces, which larger arrays could not use."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
