"""A GPU as a worker sees it: through the card's own process, which `card_server.py` gives.

A command and its workers find the same process for a card, and so do the workers of one `dask
worker`. Whichever needs it first starts it. None of them imports CuPy, so they may fork.
"""

import errno
import functools
import hashlib
import itertools
import math
import multiprocessing
import os
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_fixed

from hybridsearch.backend.base import Array
from hybridsearch.backend.card import Card
from hybridsearch.backend.card_server import Channel, Greeting, Request, Rows, start_server
from hybridsearch.errors import InputError


@dataclass(frozen=True, eq=False)
class _Allocation:
    """An array in the card's process, which is dropped there once nothing here refers to it."""

    number: int
    shape: tuple[int, ...]
    dtype: np.dtype
    drop: Callable[[int], None]

    def __del__(self) -> None:
        self.drop(self.number)


@dataclass(frozen=True, eq=False)
class SharedArray:
    """Consecutive rows of an array on the card. It can be measured and cut, but not read."""

    whole: _Allocation
    rows: range

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> Self:
        assert rows.step is None
        return replace(self, rows=self.rows[rows])

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.whole.shape[1:]

    @property
    def dtype(self) -> np.dtype:
        return self.whole.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


class SharedCard(Card):
    """A card in another process. Only a download waits for it, and raises any earlier error."""

    def __init__(self, index: int) -> None:
        self._channel, (self.cards, self.free, self.fault) = _connect(index)
        self._process, self._numbers, self._dropped = os.getpid(), itertools.count(), list[int]()
        self.is_admitted = False

    @property
    def is_open(self) -> bool:
        return self._process == os.getpid() and not self._channel.incoming.closed

    def close(self) -> None:
        self._channel.close()

    def admit(self, most_others: int) -> bool:
        """Become one of the card's workers until it is closed, if it has at most so many others."""
        self.is_admitted = self._call("admit", (most_others,), is_awaited=True)
        return self.is_admitted

    def empty(self, kind: Any, *shape: int) -> Array:
        shape = tuple(map(int, shape))
        whole = _Allocation(next(self._numbers), shape, np.dtype(kind), self._dropped.append)
        return SharedArray(whole, range(shape[0]))

    def upload(self, array: np.ndarray) -> Array:
        out = self.empty(array.dtype, *array.shape)
        self._call("upload", (array,), keep_as=out.whole.number)
        return out

    def download(self, array: Array) -> np.ndarray:
        return self._call("download", (array,), is_awaited=True)

    def transform(self, name: str, blocks: Array, size: int) -> Array:
        real = np.finfo(blocks.dtype).dtype
        kind = real if name == "irfft" else np.result_type(real, np.complex64)
        out = self.empty(kind, *blocks.shape[:-1], size // 2 + 1 if name == "rfft" else size)
        self._call("transform", (name, blocks, size), keep_as=out.whole.number)
        return out

    def run(self, name: str, thread_blocks: int, *arguments: Any) -> None:
        self._call("run", (name, thread_blocks, *arguments))

    def _call(
        self, method: str, arguments: tuple, keep_as: int | None = None, is_awaited: bool = False
    ) -> Any:
        """Send a request. Any error, or Ctrl-C, may leave a message half sent, so it closes."""
        dropped = [self._dropped.pop() for _ in range(len(self._dropped))]
        request = Request(method, tuple(map(_named, arguments)), keep_as, is_awaited, dropped)
        try:
            self._channel.send(request)
            answer = self._channel.receive() if is_awaited else None
            if isinstance(answer, Exception):
                raise answer
            return answer
        except BaseException as error:
            self.close()
            if isinstance(error, ConnectionError):
                raise InputError(
                    "the GPU's process has died; run the command again, or use --device cpu"
                ) from None
            raise


def shared_cards() -> list[SharedCard]:
    """Return this process's connection to each card, made afresh after a fork or an error."""
    cards = _connections()
    if not (cards and all(card.is_open for card in cards)):
        close_cards()
        cards.append(SharedCard(0))
        with ThreadPoolExecutor() as pool:  # so that the other cards' processes start together
            cards += pool.map(SharedCard, range(1, cards[0].cards))
    return cards


def close_cards() -> None:
    """Close this process's connections, which frees its memory and its place on a card."""
    while _connections():
        _connections().pop().close()


@functools.cache
def _connections() -> list[SharedCard]:
    return []


@retry(  # another process may be starting the card's, or the card's may be ending
    retry=retry_if_exception_type(ConnectionError),
    stop=stop_after_attempt(4),
    wait=wait_fixed(0.2),
    reraise=True,
)
def _connect(index: int) -> tuple[Channel, Greeting]:
    """Connect to a card's process. Whoever succeeds in binding its address starts it."""
    address = _address(index)
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as connection:
        try:
            listener.bind(address)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            connection.connect(address)
        else:
            listener.listen()
            connection.connect(address)
            start_server(listener, index)
        channel = Channel(connection)
    return channel, channel.receive()


def _address(index: int) -> str:
    """Return a card's address among Linux's abstract sockets, which leave no file behind.

    It comes from the random key that Python hands down from a process to its workers.
    """
    family = multiprocessing.current_process().authkey
    visible = os.getenv("CUDA_VISIBLE_DEVICES", "all").encode()
    return f"\0hybridsearch-{hashlib.sha256(family + visible).hexdigest()}-{index}"


def _named(argument: Any) -> Any:
    """Return an argument as the card's process takes it."""
    if not isinstance(argument, SharedArray):
        return argument
    whole, rows = argument.whole, argument.rows
    return Rows(whole.number, whole.shape, whole.dtype, rows.start, rows.stop)
