"""What is fixed when a mixture is built, and what its first two stages say of a row."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from jaxgen.layout import Array, FieldSpec, Params, Rows, Spec, Support
from jaxgen.models.mixture import additive, grids, neighbours
from jaxgen.models.mixture.forecast import Outcomes
from jaxgen.nets.encodings import ramp_sums
from jaxgen.nets.residual import ResidualNet
from jaxgen.nets.warp import Warp


class Parts(NamedTuple):
    config: ConfigDict
    spec: Spec
    design: additive.Design
    coded: np.ndarray  # the conditions whose codes the grids and networks read
    grids: grids.Layout | None
    neighbours: bool
    net: ResidualNet

    @property
    def continuous(self) -> np.ndarray:
        return np.array([field.kind == "continuous" for field in self.spec.targets])

    @property
    def rotated(self) -> int:
        return self.grids.rotated if self.grids else 0

    def outcomes(self, params: Params) -> Outcomes:
        return Outcomes(
            jnp.asarray(self.continuous),
            jnp.array([field.size for field in self.spec.targets]),
            Warp(**params["additive"]["warp"]),
            Support(**params["support"]),
        )

    def points(self, params: Params, conditions: Rows) -> Array:
        """The conditions as the grids see them, [coordinates, n]."""
        knots = params["additive"]["knots"]
        values = additive.bounded_values(self.design, knots, conditions)
        climbed = ramp_sums(values, knots, np.ones(self.design.ramps))
        ranks = climbed / jnp.maximum(jnp.sum(jnp.diff(knots) > 0, axis=-1, keepdims=True), 1)
        rotated = [(additive.softened(values) @ params["rotation"]).T] if self.rotated else []
        return jnp.concatenate([ranks, conditions.codes[:, self.coded].T, *rotated])

    def surroundings(self, params: Params, conditions: Rows) -> dict[str, Array]:
        """What the grids add to each additive mean [n, targets], and say of the neighbours."""
        points = self.points(params, conditions)

        def of_target(fitted: Params) -> dict[str, Array]:
            found = {"local": grids.predict(fitted, points)}
            if self.neighbours:
                own = fitted["neighbours"]
                sums = grids.summed(fitted["grids"], own["table"], own["count"], points)
                found["neighbours"] = neighbours.describe(sums, found["local"])
            return found

        return rows_first(jax.lax.map(of_target, params["grids"]))


def rows_first(by_target: dict[str, Array]) -> dict[str, Array]:
    return jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), by_target)


def make_parts(config: ConfigDict, spec: Spec) -> Parts:
    design = additive.design(spec.conditions)
    coded = np.flatnonzero([field.size > 1 for field in spec.conditions])
    seen: tuple[FieldSpec, ...] = tuple(spec.conditions[index] for index in coded)
    sizes = np.array([0] * len(design.continuous) + [field.size for field in seen], int)
    numeric = any(field.kind == "continuous" for field in spec.targets)
    # Numbers that come with categories are mostly codes and dates, which networks learn best alone.
    numbers = len(design.continuous)
    measured = numbers > max(3 * len(coded), 1)
    plan = None
    if config.grids and len(sizes) and numeric and spec.rows >= grids.MIN_ROWS:
        rotated = numbers * (measured and numbers <= config.rotated)
        plan = grids.layout(sizes, config.grids, spec.rows, len(spec.targets), rotated)
    outputs = 3 * config.components + (4 if plan else 2)
    net = ResidualNet(seen + spec.targets[:-1], spec.targets, config.width, config.depth, outputs)
    return Parts(
        config, spec, design, coded, plan, bool(plan and measured and config.neighbours), net
    )
