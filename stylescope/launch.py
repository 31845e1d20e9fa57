"""This process's place in an `accelerate launch` or `torchrun` launch. Alone, it is rank 0 of 1."""

import atexit
import os
from datetime import timedelta
from functools import cache
from typing import Any

lazy import torch.distributed


def rank() -> int:
    return int(os.environ.get("RANK", "0")) if world_size() > 1 else 0


def local_rank() -> int:
    return int(os.environ.get("LOCAL_RANK", "0")) if world_size() > 1 else 0


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def is_main() -> bool:
    return rank() == 0


def gather(value: Any) -> list[Any]:
    """Wait for every process, and return each one's value by rank."""
    if world_size() == 1:
        return [value]
    values = [None] * world_size()
    torch.distributed.all_gather_object(values, value, group=_group())
    return values


def barrier() -> None:
    gather(None)


@cache
def _group() -> Any:
    if not torch.distributed.is_initialized():
        torch.distributed.init_process_group()
    atexit.register(_leave)
    # One process may work for hours while the rest wait.
    return torch.distributed.new_group(backend="gloo", timeout=timedelta(days=7))


def _leave() -> None:
    """A group's threads must end before Python does, or one that is still tidying up aborts the process."""
    _group.cache_clear()
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
