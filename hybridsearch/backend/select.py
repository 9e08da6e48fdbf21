"""Choosing a back end."""

from hybridsearch.backend.base import Backend
from hybridsearch.backend.card import Card
from hybridsearch.backend.cpu import CpuBackend
from hybridsearch.backend.cuda import CudaBackend
from hybridsearch.errors import InputError


def select_backend(device: str) -> tuple[Backend, str]:
    """The back end for `cpu`, `cuda` or `auto`, and the reason if `auto` had to take the CPU."""
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"there is no device {device!r}; choose auto, cpu or cuda")
    if device == "cpu":
        return CpuBackend(), ""
    try:
        import cupy
    except ModuleNotFoundError:
        cause, remedy = "CuPy is not installed", "run 'pip install cupy-cuda12x' (or cupy-cuda13x)"
    except ImportError:
        cause, remedy = "CuPy does not load", "install the one cupy-cudaNNx that suits your CUDA"
    else:
        try:
            return CudaBackend(Card(cupy)), ""
        except Exception as error:  # each missing library, driver or card fails in its own way
            cause = f"CuPy cannot use a GPU ({str(error).strip().partition(chr(10))[0]})"
            remedy = "check the card and its driver with nvidia-smi, and the CUDA toolkit"
    if device == "cuda":
        raise InputError(f"{cause}; {remedy}, or use --device cpu")
    return CpuBackend(), cause
