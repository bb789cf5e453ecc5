"""A model whose module is imported only once something is needed that is not on disk."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from jaxgen import programs
from jaxgen.models.protocol import PROGRAMS, Model, jitted

if TYPE_CHECKING:
    from jaxgen.training.stages import Stage


def deferred(built: Callable[[], Model], origin: str) -> Model:
    """Stands in for `built()`, which `origin` tells from all other models."""

    def outline() -> tuple[list[str], int]:
        return [name for name, own in built()._asdict().items() if callable(own)], built().block

    def stand_in(name: str) -> Callable[..., Any]:
        def function(*arguments: Any) -> Any:
            return getattr(built(), name)(*arguments)

        return jitted(name, function, f"{origin} {name}") if name in PROGRAMS else function

    names, block = programs.remembered(origin, outline)
    functions: dict[str, Any] = {name: stand_in(name) for name in names}
    return Model(_Stages(built, origin), block=block, origin=origin, **functions)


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
        return tuple(own._replace(origin=f"{self._origin} stage {at}") for at, own in stages)
