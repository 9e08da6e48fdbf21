"""Choosing a back end."""

import importlib.util
import textwrap
import time

from hybridsearch.backend.base import Backend
from hybridsearch.backend.check import Disagreement, check_backend
from hybridsearch.backend.cpu import CpuBackend
from hybridsearch.backend.cuda import CudaBackend
from hybridsearch.backend.shared_card import SharedCard, close_cards, shared_cards
from hybridsearch.errors import InputError

_PATIENCE = 3.0  # s to wait for room, which a worker that has just ended may still hold


class _NoRoom(Exception):
    """No card has memory for another worker."""


def select_backend(device: str, filters: int = 0) -> tuple[Backend, str]:
    """Return the back end for `cpu`, `cuda` or `auto`, and the reason if `auto` took the CPU.

    `auto` takes a GPU only once it has given the CPU's results on made-up data. This process
    becomes one of that card's workers, each of which is taken to hold so many `filters`.
    """
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"there is no device {device!r}; choose auto, cpu or cuda")
    if device == "cpu":
        return CpuBackend(), ""
    try:
        gpu = CudaBackend(_least_busy_card(filters))
        if device == "auto":
            check_backend(gpu, CpuBackend())
        return gpu, ""
    except Exception as error:  # each missing package, library, driver or card fails in its own way
        close_cards()
        cause, remedy = _diagnosis(error)
        if device == "cuda":
            raise InputError(f"{cause}; {remedy}, or use --device cpu") from error
        return CpuBackend(), cause


def is_stale(backend: Backend) -> bool:
    """Return whether a back end has lost its card, through a fork or an error."""
    card = backend.card if isinstance(backend, CudaBackend) else None
    return isinstance(card, SharedCard) and not card.is_open


def room_by_card(filters: int) -> dict[SharedCard, int]:
    """Return how many workers fit on each card that can be used."""
    if not importlib.util.find_spec("cupy"):
        raise ModuleNotFoundError(name="cupy")
    cards = shared_cards()
    if all(card.fault for card in cards):
        raise RuntimeError(cards[0].fault)
    return {card: CudaBackend(card).most_workers(filters) for card in cards if card.room(0)}


def _least_busy_card(filters: int) -> SharedCard:
    """Become a worker of the card that has the fewest, among those with room for another."""
    rooms, deadline = room_by_card(filters), time.monotonic() + _PATIENCE
    for card in rooms:
        if card.is_admitted:
            return card
    while rooms and time.monotonic() < deadline:
        for others in range(max(rooms.values())):
            for card, room in rooms.items():
                if others < room and card.admit(others):
                    return card
        time.sleep(0.1)
    raise _NoRoom


def _diagnosis(error: Exception) -> tuple[str, str]:
    """Return why no GPU can be used, and the remedy."""
    if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
        return "CuPy is not installed", "run pip install 'cupy-cuda12x[ctk]' (or cuda13x)"
    if isinstance(error, Disagreement):
        return f"the GPU disagreed with the CPU on made-up data ({error})", "check the card"
    if isinstance(error, _NoRoom):
        return "no GPU has memory for another worker", "free some, start fewer workers"
    said = textwrap.shorten(str(error).replace("=", "") or repr(error), 160)
    remedy = "check the card and driver with nvidia-smi, and that CuPy suits the CUDA toolkit"
    return f"CuPy cannot use a GPU ({said})", remedy
