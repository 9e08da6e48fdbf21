"""The one process that holds a GPU's context, and runs the operations of every worker on it.

Each worker has a connection, and here a thread and a stream, so several chunks are in flight at
once. The process ends with its last connection. `shared_card.py` is the other end.
"""

import contextlib
import functools
import os
import pickle
import socket
import struct
import sys
import threading
from typing import Any, NamedTuple

import numpy as np

from hybridsearch.backend.base import Array
from hybridsearch.backend.card import LocalCard

_GLANCE = 0.1  # s between looks at whether any connection is left
_CREDENTIALS = struct.Struct("iII")  # Linux's `ucred`: process, user and group


class Greeting(NamedTuple):
    """The first message on a connection."""

    cards: int  # that the machine shows
    free: int  # bytes of this one, before any worker took some
    fault: str  # why it cannot be used, if it cannot


class Rows(NamedTuple):
    """Some rows of one of a worker's arrays, which is allocated when it is first named."""

    number: int
    shape: tuple[int, ...]  # of the whole array
    dtype: np.dtype
    start: int
    stop: int


class Request(NamedTuple):
    """A call of a method of `Card`, or of `admit`."""

    method: str
    arguments: tuple[Any, ...]  # with `Rows` for the device's arrays
    keep_as: int | None  # the number for the array that it gives
    is_awaited: bool  # whether its result is to be sent back
    dropped: list[int]  # the numbers of arrays that the worker has finished with


class Channel:
    """A Unix socket that carries pickles. Since those run code, both ends must be one user's."""

    def __init__(self, connection: socket.socket) -> None:
        with connection:  # the two files keep it open
            peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
            if _CREDENTIALS.unpack(peer)[1] != os.geteuid():
                raise PermissionError("the socket for the GPU is another user's")
            self.incoming, self._outgoing = connection.makefile("rb"), connection.makefile("wb")

    def send(self, message: Any) -> None:
        pickle.dump(message, self._outgoing, protocol=5)  # which copies no array
        self._outgoing.flush()

    def receive(self) -> Any:
        try:
            return pickle.load(self.incoming)
        except (EOFError, pickle.UnpicklingError):
            raise ConnectionError("the other process has ended") from None

    def close(self) -> None:
        self.incoming.close()
        with contextlib.suppress(OSError):
            self._outgoing.close()


def start_server(listener: socket.socket, index: int) -> None:
    """Start the process for a card. It has a session of its own, so Ctrl-C passes it by."""
    os.posix_spawn(
        sys.executable,
        [sys.executable, "-P", "-c", f"from {__name__} import main; main({index})"],
        os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        file_actions=[(os.POSIX_SPAWN_DUP2, listener.fileno(), 0)],
        setsid=True,
    )


class Server:
    """One card, and the workers that have been admitted to it."""

    def __init__(self, index: int) -> None:
        self.index, self.members, self.lock = index, set[object](), threading.Lock()
        cards = 1
        try:
            import cupy

            self.cupy, cards = cupy, cupy.cuda.runtime.getDeviceCount()
            cupy.cuda.Device(index).use()
            self.greeting = Greeting(cards, LocalCard(cupy).free, "")
        except Exception as error:  # each missing library, driver or card fails in its own way
            self.greeting = Greeting(cards, 0, str(error) or repr(error))

    def serve(self, listener: socket.socket) -> None:
        """Give each connection a thread, until none is left. The first is waiting already."""
        threads: list[threading.Thread] = []
        listener.settimeout(_GLANCE)
        with listener:
            while True:
                try:
                    channel = Channel(listener.accept()[0])
                except (TimeoutError, PermissionError):
                    if not (threads := [thread for thread in threads if thread.is_alive()]):
                        return
                else:
                    threads.append(threading.Thread(target=self._attend, args=(channel,)))
                    threads[-1].start()

    def _attend(self, channel: Channel) -> None:
        """Answer a worker. After an error it is told of that, and nothing more is done for it."""
        with contextlib.closing(channel), contextlib.suppress(ConnectionError):
            channel.send(self.greeting)
            try:
                if not self.greeting.fault:
                    _Session(self).answer(channel)
            except ConnectionError:
                return
            except Exception as error:
                kind = MemoryError if isinstance(error, MemoryError) else RuntimeError
                channel.send(kind(str(error) or repr(error)))  # the worker does not import CuPy
            while channel.incoming.read(2**16):  # so that the worker gets as far as reading that
                pass


class _Session:
    """One worker's arrays and stream. CuPy keeps the device and the stream for each thread."""

    def __init__(self, server: Server) -> None:
        self.server, self.arrays = server, dict[int, Array]()

    def answer(self, channel: Channel) -> None:
        """Run requests in order, until the connection ends."""
        cupy = self.server.cupy
        cupy.cuda.Device(self.server.index).use()
        with contextlib.ExitStack() as at_end, cupy.cuda.Stream(non_blocking=True) as stream:
            at_end.callback(self.server.members.discard, self)
            at_end.callback(cupy.get_default_memory_pool().free_all_blocks, stream)
            at_end.callback(self.arrays.clear)
            at_end.callback(stream.synchronize)
            while True:
                self._run(channel.receive(), channel)

    def admit(self, most_others: int) -> bool:
        """Count the worker as one of the card's, if it has at most so many others."""
        with self.server.lock:
            if len(self.server.members - {self}) <= most_others:
                self.server.members.add(self)
            return self in self.server.members

    @functools.cached_property
    def card(self) -> LocalCard:
        return LocalCard(self.server.cupy)

    def _run(self, request: Request, channel: Channel) -> None:
        for number in request.dropped:
            self.arrays.pop(number, None)
        method = self.admit if request.method == "admit" else getattr(self.card, request.method)
        result = method(*map(self._resolve, request.arguments))
        if request.keep_as is not None:
            self.arrays[request.keep_as] = result
        if request.is_awaited:
            channel.send(result)

    def _resolve(self, argument: Any) -> Any:
        if not isinstance(argument, Rows):
            return argument
        if argument.number not in self.arrays:
            self.arrays[argument.number] = self.card.empty(argument.dtype, *argument.shape)
        return self.arrays[argument.number][argument.start : argument.stop]


def main(index: int) -> None:
    """Serve a card on the socket that is standard input."""
    Server(index).serve(socket.socket(fileno=0))
