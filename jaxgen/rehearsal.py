"""Compiles the programs of a job side by side, though each needs the results of the one before.

The job is first *rehearsed*: a program that is called is only traced, and gives zeros. Meanwhile
other threads compile it, which needs no Python. In the real run it waits for that to finish.
"""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Any

import jax
import numpy as np

_compilers: contextvars.ContextVar[futures.Executor] = contextvars.ContextVar("compilers")


@contextlib.contextmanager
def rehearsing() -> Iterator[None]:
    compilers = futures.ThreadPoolExecutor()
    token = _compilers.set(compilers)
    try:
        yield
    finally:
        _compilers.reset(token)
        compilers.shutdown(wait=False)


def rehearsable(program: Any) -> Callable[..., Any]:
    """The jitted `program`, which takes part in rehearsals."""
    compiling: list[futures.Future[Any]] = []

    @functools.wraps(program, updated=())
    def call(*arguments: Any) -> Any:
        compilers = _compilers.get(None)
        if compilers is None:
            while compiling:  # an error there is raised again by the call
                futures.wait([compiling.pop()])
            return program(*arguments)
        # Programs that this one calls are a part of it, and are traced as usual.
        lowered = contextvars.Context().run(program.lower, *arguments)
        compiling.append(compilers.submit(lowered.compile))
        return jax.tree.map(lambda form: np.zeros(form.shape, form.dtype), lowered.out_info)

    return call
