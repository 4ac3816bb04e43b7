"""Training windows from token files, for torch's DataLoader."""

import operator
import os
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch.utils.data import Dataset

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import StrPath
from gutenbpe.migrate import upgraded_dataset_state
from gutenbpe.tokens.tokenfiles import Layout, check_raw_dtype, read_layout, read_range, token_files


class _Shard(NamedTuple):
    """One token file. Its `stamp` shows whether it has changed since the dataset was made."""

    path: str
    layout: Layout
    stamp: tuple[int, int]


class TokenDataset(Dataset[tuple[torch.Tensor, torch.Tensor]]):
    """Pairs of int64 tensors: `context_length` ids, and the same window one id further on.

    `path` is a token file, a folder of shards, or a list of those: all are read as one row of ids.
    Windows start every `stride` ids, by default `context_length`; with 1, at every id. A raw
    file needs its `dtype`. The dataset holds no ids and no open file, so it goes to any number
    of workers, forked or spawned, as a few hundred bytes for each file.
    """

    def __init__(
        self,
        path: StrPath | Iterable[StrPath],
        context_length: int,
        *,
        stride: int | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        given = [path] if isinstance(path, str | bytes | os.PathLike) else list(path)
        if not given:
            raise GutenbpeError("the list of token files is empty; pass at least one")
        self.path = os.path.abspath(given[0])
        """The absolute path that was given, or the first of several."""
        self.context_length = _positive("context_length", context_length)
        self.stride = _positive("stride", context_length if stride is None else stride)
        self._shards = [_open_shard(file, dtype) for each in given for file in token_files(each)]
        self._starts = [0, *accumulate(shard.layout.length for shard in self._shards)]
        if self._starts[-1] <= self.context_length:
            name = given[0] if len(given) == 1 else f"the list of {len(given)} files"
            raise GutenbpeError(
                f"{name} holds {self._starts[-1]} ids, and one window with its target needs "
                f"{self.context_length + 1}; pass a smaller context_length"
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgraded_dataset_state(state))

    def __len__(self) -> int:
        return (self._starts[-1] - self.context_length - 1) // self.stride + 1

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        index = operator.index(index)
        if not -len(self) <= index < len(self):
            raise IndexError(f"window {index} is outside a dataset of {len(self)}")
        start = index % len(self) * self.stride
        ids = self._read(start, start + self.context_length + 1)
        # Two copies, so that masking the target in place leaves the input alone.
        return torch.from_numpy(ids[:-1].copy()), torch.from_numpy(ids[1:])

    def _read(self, start: int, end: int) -> NDArray[np.int64]:
        """The ids from `start` to `end` of all the files taken as one row."""
        parts = []
        while start < end:
            number = bisect_right(self._starts, start) - 1
            path, layout, stamp = self._shards[number]
            count = min(end, self._starts[number + 1]) - start
            with open(path, "rb") as file:
                if _stamp(file) != stamp:
                    raise GutenbpeError(f"{path} has changed; make a new TokenDataset for it")
                parts.append(read_range(file, path, layout, start - self._starts[number], count))
            start += count
        return np.concatenate(parts, dtype=np.int64)


def _open_shard(path: StrPath, dtype: DTypeLike | None) -> _Shard:
    with open(path, "rb") as file:
        layout = read_layout(file, path, dtype)
        check_raw_dtype(file, path, layout)
        return _Shard(os.path.abspath(path), layout, _stamp(file))


def _positive(name: str, value: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise GutenbpeError(f"{name} must be a positive integer, not {value!r}")
    return int(value)


def _stamp(file: BinaryIO) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns
