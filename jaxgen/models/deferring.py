"""A model whose module is imported only once something is needed that is not on disk."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import jax

from jaxgen import programs
from jaxgen.models.protocol import PROGRAMS, Model

if TYPE_CHECKING:
    from jaxgen.training.stages import Stage


def deferred(built: Callable[[], Model], origin: str) -> Model:
    """Stands in for `built()`, which `origin` tells from all other models."""

    def outline() -> tuple[list[str], int]:
        return [name for name, own in built()._asdict().items() if callable(own)], built().block

    def stand_in(name: str) -> Callable[..., Any]:
        def function(*arguments: Any) -> Any:
            return getattr(built(), name)(*arguments)

        if name not in PROGRAMS:
            return function
        return programs.kept(function, f"{origin} {name}", static=PROGRAMS[name])

    names, block = programs.remembered(origin, outline)
    functions: dict[str, Any] = {name: stand_in(name) for name in names}
    return Model(_Stages(built, origin), block=block, **functions)


class _Stages(Sequence["Stage"]):
    """A model's stages, built when training first asks for them."""

    def __init__(self, built: Callable[[], Model], origin: str) -> None:
        self._built, self._origin = built, origin

    def __len__(self) -> int:
        return len(self._stages)

    def __getitem__(self, index: Any) -> Any:
        return self._stages[index]

    @functools.cached_property
    def _stages(self) -> tuple["Stage", ...]:
        stages = enumerate(self._built().stages)
        return tuple(_kept(stage, f"{self._origin} stage {number}") for number, stage in stages)


def _kept(stage: "Stage", origin: str) -> "Stage":
    from jaxgen.training.stages import ClosedForm

    if not isinstance(stage, ClosedForm):
        return stage._replace(origin=origin)
    traced = isinstance(stage.run, jax.stages.Wrapped)
    return stage._replace(run=programs.kept(stage.run, origin)) if traced else stage
