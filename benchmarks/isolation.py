"""Work that may crash, hang or fill the memory, done in a forked process."""

import os
import pickle
import resource
import traceback
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def in_child(work: Callable[[], T], memory: int = 6 * 2**30) -> T | None:
    """What `work()` returns with at most `memory` bytes of address space, or None if its process dies."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
            with open(writer, "wb") as pipe:
                pickle.dump(work(), pipe)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(answer) if answer else None
