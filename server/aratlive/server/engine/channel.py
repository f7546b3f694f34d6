"""Messages between two processes, through shared memory. The two ends take turns."""

import mmap
import multiprocessing
import os
import pickle
import struct
from multiprocessing.connection import Connection
from typing import Any

_MOST_BYTES = 2**32  # of addresses. Only the pages that a message has filled take memory.
_SIZE = struct.Struct("Q")


class Channel:
    """One end. It can be handed to a process as that starts. The pipe carries only each message's size."""

    def __init__(self, bell: Connection, memory: Connection) -> None:
        self._bell, self._memory = bell, memory
        self._mapped = mmap.mmap(memory.fileno(), _MOST_BYTES)

    @staticmethod
    def pair() -> tuple["Channel", "Channel"]:
        # Nameless, so that no picture outlasts the processes or reaches a disk.
        memory = os.memfd_create("aratlive")
        os.ftruncate(memory, _MOST_BYTES)
        ours, theirs = multiprocessing.Pipe()
        # As a Connection, a descriptor can be passed to a new process.
        return Channel(ours, Connection(memory)), Channel(theirs, Connection(os.dup(memory)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Channel, (self._bell, self._memory)

    def fileno(self) -> int:
        return self._bell.fileno()

    def send(self, message: Any) -> None:
        self._mapped.seek(0)
        pickle.dump(message, self._mapped, protocol=5)
        os.write(self.fileno(), _SIZE.pack(self._mapped.tell()))

    def receive(self) -> Any:
        """Raises OSError once the other end has gone."""
        if not (size := os.read(self.fileno(), _SIZE.size)):
            raise ConnectionResetError("The other process has ended.")
        with memoryview(self._mapped) as whole:
            return pickle.loads(whole[: _SIZE.unpack(size)[0]])

    def close(self) -> None:
        self._mapped.close()
        self._memory.close()
        self._bell.close()
