"""Numbers as the reports print them."""

import math


def number(value: float) -> str:
    """Three significant digits, with no exponent at ordinary sizes."""
    if not math.isfinite(value):
        return "n/a"
    if value == 0 or 100 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:#.3g}".rstrip(".")


def percent(share: float) -> str:
    """A share, never rounded to all or none unless it is."""
    if not math.isfinite(share):
        return "n/a"
    if share in (0, 1):
        return f"{share:.0%}"
    if 0 < share < 1e-4 or 0.9999 < share < 1:
        return "<0.01%" if share < 0.5 else ">99.99%"
    return f"{share:.2%}" if min(abs(share), abs(1 - share)) < 0.01 else f"{share:.1%}"


def score_text(name: str, value: float) -> str:
    """Errors and losses are numbers, and the other scores are shares."""
    is_error = name.startswith(("srmse", "quantile_loss", "crps", "wasserstein"))
    return number(value) if is_error else percent(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
