"""Torch tensors for a launch's results, on memory that earlier results have let go of.

The system takes large blocks back when they are freed, and faulting their pages in again costs more
than most kernels. The pool never holds more than its tensors have needed at one time.
"""

import os
import sys
import threading
from collections import deque

import torch

# Below this, malloc reuses memory well by itself.
MIN_POOLED_BYTES = 64 << 10


class _Block:
    def __init__(self, size: int) -> None:
        self.storage = torch.UntypedStorage(size, device="cpu")
        self._extent = (self.storage.data_ptr(), size)
        self._idle_users = self._users()

    def _users(self) -> tuple[int, int]:
        """Tensors count in C++, and whoever holds the storage itself in Python."""
        return torch._C._storage_Use_Count(self.storage._cdata), sys.getrefcount(self.storage)

    def is_idle(self) -> bool:
        return self._users() == self._idle_users

    def is_intact(self) -> bool:
        """False once its user has resized it, or moved it to memory that other processes share."""
        return (self.storage.data_ptr(), self.storage.nbytes()) == self._extent


class _Pool:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        # By size. Both sizes and blocks are in the order of their last use.
        self.blocks: dict[int, deque[_Block]] = {}

    def take(self, size: int) -> torch.UntypedStorage:
        with self.lock:
            blocks = self.blocks.pop(size, None) or deque()
            block = self._take_idle(blocks)
            if block is None:
                self._free(size)
                block = _Block(size)
            blocks.append(block)
            self.blocks[size] = blocks
            return block.storage

    @staticmethod
    def _take_idle(blocks: deque[_Block]) -> _Block | None:
        for _ in range(min(len(blocks), _MAX_SEARCH)):
            block = blocks.popleft()
            if not block.is_idle():
                blocks.append(block)
            elif block.is_intact():
                return block
        return None

    def _free(self, wanted: int) -> None:
        """Gives up as much idle memory as a new block takes."""
        for size, blocks in list(self.blocks.items()):
            while wanted > 0 and self._take_idle(blocks):
                wanted -= size
            if not blocks:
                del self.blocks[size]


# A caller that keeps every result must not make each search longer than the last.
_MAX_SEARCH = 64
_pool = _Pool()
os.register_at_fork(after_in_child=_pool.__init__)  # type: ignore[misc]


def allocate(
    shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype, size: int
) -> torch.Tensor:
    """`size` is in bytes."""
    if size < MIN_POOLED_BYTES:
        return torch.empty_strided(shape, strides, dtype=dtype, device="cpu")
    return torch.empty(0, dtype=dtype, device="cpu").set_(_pool.take(size), 0, shape, strides)


def realign(tensor: torch.Tensor) -> bool:
    """Moves a parameter, with its views, to memory that is aligned to its elements, if it may.

    One that is mapped from a safetensors file can start at any byte, and kernels cannot read that.
    """
    if not isinstance(tensor, torch.nn.Parameter) or tensor.is_shared():
        return False
    storage = tensor.untyped_storage()
    storage._swap_data_ptr_(storage.clone())
    return True


def empty_cache() -> None:
    """Frees the memory that is kept for the results of later calls."""
    with _pool.lock:
        _pool.blocks.clear()
