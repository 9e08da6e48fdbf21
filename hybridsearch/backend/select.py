"""Choosing a back end."""

import numpy as np

from hybridsearch.backend.base import Backend
from hybridsearch.backend.cpu import CpuBackend
from hybridsearch.backend.cuda import CudaBackend
from hybridsearch.errors import InputError


def select_backend(device: str) -> Backend:
    """The back end for `cpu` or `cuda`; for `auto`, CUDA where it works and else the CPU."""
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"there is no device {device!r}; choose auto, cpu or cuda")
    if device == "cpu":
        return CpuBackend()
    try:
        return _cuda()
    except InputError:
        if device == "cuda":
            raise
        return CpuBackend()


def _cuda() -> Backend:
    try:
        import cupy
    except ImportError:
        raise InputError(
            "the GPU needs CuPy; run 'pip install cupy-cuda12x' (or cupy-cuda13x), "
            "or use --device cpu"
        ) from None
    try:
        backend = CudaBackend(cupy)
        backend.spectra(cupy.zeros(8, "c8"), np.array([0]), 8)
    except Exception as error:  # each missing library, driver or card fails in its own way
        raise InputError(
            f"CuPy cannot use a GPU ({error}); check the card and driver with nvidia-smi "
            "and that the CUDA toolkit is installed, or use --device cpu"
        ) from None
    return backend
