"""Format numbers and lists for display."""

from collections.abc import Sequence


def format_percent(share: float) -> str:
    """Format `share` as a percentage that is 0% or 100% only if it is exactly 0 or 1."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def format_count(count: int, noun: str, plural: str = "") -> str:
    """Format `count` with its noun, as in "1 vertex" and "1,200 vertices"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_log_ratio(log_ratio: float, format_spec: str = ".3g") -> str:
    """Format `log_ratio` with a Unicode minus sign. A ratio of zero gives −∞."""
    return format(log_ratio, format_spec).replace("-", "−").replace("inf", "∞")


def format_alternatives(items: Sequence[str]) -> str:
    """Join one or more `items` as in "a, b or c"."""
    return " or ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
