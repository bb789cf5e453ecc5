"""Linear quantile regression and the multinomial logit, solved on the host in 64 bits.

An interior-point method needs that precision to reach the linear program's exact optimum. A design
is a dense or sparse matrix whose first column is the intercept, which is never penalised.
"""

from typing import Any

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.sparse
import scipy.special

Design = Any

_MAX_ITERATIONS = 100
_TOLERANCE = 1e-8  # of the duality gap, for each row
_FOLDS = 4


def fit_quantile(
    design: Design, observed: np.ndarray, weights: np.ndarray, level: float, ridge: float
) -> np.ndarray:
    """Minimise sum(weights * pinball(observed - design @ b)) + ridge * |b|² / 2.

    This is the Frisch-Newton method (Portnoy and Koenker, 1997) with Mehrotra's corrector. Each
    residual is split as `above - below`, and has a dual variable between 0 and its row's weight.
    """
    penalty = np.r_[0.0, np.full(design.shape[1] - 1, ridge)]
    coefficients = np.zeros(design.shape[1])
    parts = np.maximum(np.stack([-observed, observed]), 0) + 1  # below, above
    duals = np.stack([(1 - level) * weights, level * weights])  # each one's complement
    for _ in range(_MAX_ITERATIONS):
        gap = np.mean(parts * duals)
        if gap < _TOLERANCE:
            break
        direction = _newton_solver(design, penalty, parts, duals)
        _, d_parts, d_duals = direction(-parts * duals)
        step = _longest_step(parts, d_parts, duals, d_duals)
        reached = np.mean((parts + step * d_parts) * (duals + step * d_duals))
        goal = gap * (reached / gap) ** 3 - parts * duals - step * d_parts * d_duals
        d_coefficients, d_parts, d_duals = direction(goal)
        step = 0.995 * _longest_step(parts, d_parts, duals, d_duals)
        coefficients += step * d_coefficients
        parts += step * d_parts
        duals += step * d_duals
    return coefficients


def _newton_solver(
    design: Design, penalty: np.ndarray, parts: np.ndarray, duals: np.ndarray
) -> Any:
    """From a wanted change in `parts * duals` to the changes that keep all constraints."""
    ratio = parts / duals
    precision = 1 / ratio.sum(axis=0)
    normal = design.T @ (design * precision[:, None])
    normal = normal.toarray() if scipy.sparse.issparse(normal) else normal
    # The relative term lets collinear columns through.
    normal[np.diag_indices_from(normal)] += penalty + 1e-12 * normal.diagonal().max()
    factor = scipy.linalg.cho_factor(normal, check_finite=False)

    def direction(goal: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scaled = goal / duals
        pull = scaled[0] - scaled[1]
        change = scipy.linalg.cho_solve(factor, design.T @ (precision * pull), check_finite=False)
        d_dual = precision * (pull - design @ change)
        d_duals = np.stack([d_dual, -d_dual])
        return change, scaled - ratio * d_duals, d_duals

    return direction


def _longest_step(
    parts: np.ndarray, d_parts: np.ndarray, duals: np.ndarray, d_duals: np.ndarray
) -> float:
    return 1 / max(-np.min(d_parts / parts), -np.min(d_duals / duals), 1.0)


def tune_ridge(design: Design, observed: np.ndarray, weights: np.ndarray) -> float:
    """The penalty whose quartiles have the lowest cross-validated loss. Rows come shuffled."""
    fold = np.arange(len(observed)) % _FOLDS

    def loss(ridge: float) -> float:
        total = 0.0
        for number in range(min(_FOLDS, len(observed))):
            held, kept = np.flatnonzero(fold == number), np.flatnonzero(fold != number)
            for level in (0.25, 0.75):
                fitted = fit_quantile(design[kept], observed[kept], weights[kept], level, ridge)
                error = observed[held] - design[held] @ fitted
                total += weights[held] @ np.maximum(level * error, (level - 1) * error)
        return total

    return min((design.shape[1] * 10.0**power for power in range(-2, 3)), key=loss)


def fit_logit(design: Design, codes: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    """The coefficients [features, size] of a multinomial logit, under standard normal priors."""
    rows, shape = np.arange(len(codes)), (design.shape[1], size)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = flat.reshape(shape)
        log_probs = scipy.special.log_softmax(design @ coefficients, axis=1)
        residual = np.exp(log_probs)
        residual[rows, codes] -= 1
        slopes = np.r_[np.zeros((1, size)), coefficients[1:]]
        value = np.sum(slopes**2) / 2 - weights @ log_probs[rows, codes]
        return value, (design.T @ (weights[:, None] * residual) + slopes).ravel()

    start = np.zeros(shape).ravel()
    found = scipy.optimize.minimize(
        objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 200}
    )
    return found.x.reshape(shape)
