"""Streams as the delays of SimPy, salabim and Ciw. Each library is imported only when asked for.

A stream here is what `stream()` of an input, sequence or arrival model returns.
"""

import functools
import importlib
import numbers
from collections.abc import Callable, Generator, Mapping
from typing import Any

from jaxgen.errors import InputError

Draw = Callable[..., Any]
Conditions = Callable[..., Mapping[Any, Any]]


def delay(draw: Draw, conditions: Mapping[Any, Any] | None = None) -> float:
    """One draw, checked: simulators take a NaN or negative delay without a word, or fail later."""
    value = draw(dict(conditions)) if conditions else draw()
    is_number = type(value) is not bool and isinstance(value, float | numbers.Real)
    if not (is_number and value >= 0):
        raise InputError(
            f"The model drew {value!r}, which is no delay. Fit one target that is never negative."
        )
    return value


def simpy_timeout(env: Any, draw: Draw, /, **conditions: Any) -> Any:
    """A SimPy event that comes after one draw: `yield simpy_timeout(env, service, items=3)`."""
    return env.timeout(delay(draw, conditions))


def simpy_source(env: Any, gaps: Draw, arrive: Callable[[], Generator]) -> Any:
    """Start a SimPy process that starts the process `arrive()` after each of the `gaps`."""

    def source() -> Generator:
        while True:
            yield env.timeout(delay(gaps))
            env.process(arrive())

    return env.process(source())


def salabim_distribution(draw: Draw, conditions: Conditions | None = None, **options: Any) -> Any:
    """A salabim distribution. `conditions()` is asked before each draw; `time_unit` may be set."""

    def jaxgen_stream() -> float:
        return delay(draw, conditions() if conditions else None)

    return _library("salabim").External(jaxgen_stream, **options)


def ciw_distribution(draw: Any, conditions: Conditions | None = None) -> Any:
    """A Ciw distribution. `conditions(t, ind)` gives those for an individual at a time.

    Each simulation draws from a substream that follows `ciw.seed`, as Ciw's own distributions do.
    """
    return _ciw_class()(draw, conditions)


@functools.cache
def _ciw_class() -> type:
    ciw = _library("ciw")

    class JaxgenDistribution(ciw.dists.Distribution):  # type: ignore[name-defined]
        def __init__(self, draw: Any, conditions: Conditions | None) -> None:
            self._template, self._conditions, self._draw = draw, conditions, None

        def sample(self, t: float | None = None, ind: Any = None) -> float:
            draw = self._draw or self._template.substream(int(ciw.rng.integers(2**63)))
            self._draw = draw
            return float(delay(draw, self._conditions(t, ind) if self._conditions else None))

        def __deepcopy__(self, memo: dict[int, Any]) -> Any:
            # Each simulation takes a copy, which must not replay the one before.
            return JaxgenDistribution(self._template, self._conditions)

        def __repr__(self) -> str:
            return repr(self._template)

    return JaxgenDistribution


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(f"This needs {name} ({error}): pip install {name}") from error
