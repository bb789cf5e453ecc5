"""The families that `parametric` chose, in words."""

from collections.abc import Hashable

import numpy as np
from scipy import stats

from jaxgen.errors import InputError
from jaxgen.fitted.input_model import InputModel
from jaxgen.models.families import COUNTS, FAMILIES
from jaxgen.tables.fields import Scaled
from jaxgen.training.batches import take


def chosen_families(model: InputModel) -> dict[Hashable, str]:
    """What `parametric` chose for each numeric target, in SciPy's terms and the target's units."""
    if model.name != "parametric":
        raise InputError(f"Model {model.name!r} chooses no family; 'parametric' does.")
    return {
        name: _describe(field, take(model.params, index))
        for index, (name, field, _) in enumerate(model.schema.targets)
        if isinstance(field, Scaled)
    }


def _describe(field: Scaled, fitted: dict[str, np.ndarray]) -> str:
    family = FAMILIES[int(fitted["family"])]
    shapes = getattr(stats, family).numargs
    arguments = fitted["arguments"].astype(float)
    words = [f"{shape:.4g}" for shape in arguments[:shapes]]
    if family in COUNTS:
        words += [f"loc={arguments[shapes]:g}"] * bool(arguments[shapes])
        return f"{field.step:g} * " * (field.step != 1) + f"{family}({', '.join(words)})"
    loc, scale = arguments[shapes : shapes + 2] * field.scale
    loc += field.lowest if np.isfinite(field.lowest) else field.centre
    words += [f"loc={loc:.6g}"] * bool(loc) + [f"scale={scale:.4g}"]
    zeros = f", or 0 with probability {fitted['zeros']:.3g}" if fitted["zeros"] else ""
    return f"{family}({', '.join(words)}){zeros}"
