"""What the paper proves: extinction, the sequence p_d, and the conditions of Theorem 1."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import lambertw

from diffalign.options import check_model
from diffalign.validation import InputError, check_count, check_number

OTTER = 0.3383218568992077
# The paper requires only that ε and ε′ be small. This ε′ reproduces Remark 4's 0.4125.
DEFAULT_EPS = 0.001
DEFAULT_DEPTH_EPS = 0.1
MAX_LENGTH = 100_000
# The paper's two worked examples.
FIGURE_3 = {"lam": 4.0, "s": 0.7, "q": 0.7, "eps": 0.1}
REMARK_4 = {"lam": 2.0, "s": 1.0, "q": 1.0, "eps": DEFAULT_EPS}
# The optimal aligned fraction that Remark 4 quotes. It is a share of n, not of the cascade.
REMARK_4_OPTIMUM = 0.7149


def extinction_probability(mean: float, depth: int | None = None) -> float:
    """Compute the extinction probability of a Poisson Galton–Watson tree.

    Parameters
    ----------
    mean : the mean number of children.
    depth : if given, the probability is that of having no vertex at this depth.

    Returns
    -------
    float

    Raises
    ------
    InputError
        If a parameter is out of range.

    Examples
    --------
    >>> round(extinction_probability(2), 4), round(extinction_probability(2, depth=1), 4)
    (0.2032, 0.1353)
    """
    mean = check_number("mean", mean, 0)
    if depth is None:
        return float(1 - _compute_survival(mean))
    extinct = 0.0
    for _ in range(check_count("depth", depth, 0, MAX_LENGTH)):
        extinct = math.exp(mean * (extinct - 1))
    return extinct


def assumed_power(lam: float, s: float, q: float, eps: float = DEFAULT_EPS) -> float:
    """Compute the power that Theorem 1 assumes of the tree test.

    Parameters
    ----------
    lam, s, q : the model's parameters.
    eps : the paper's ε′, the power that the test may lose.

    Returns
    -------
    float
        1 − p_ext − ε′, clamped at zero.

    Raises
    ------
    InputError
        If a parameter is out of range.
    """
    mean = math.prod(check_model(lam, s, q))
    return max(0.0, 1 - extinction_probability(mean) - check_number("eps", eps, 0, 1))


def compute_p_step(p: ArrayLike, mean: ArrayLike, power: ArrayLike) -> np.ndarray:
    """Evaluate equation (3), P(2Y + Z ≥ 3), for `mean` = λsq. At p = 0 it is equation (2)."""
    matched = np.multiply(mean, p)
    # The paper's mean of Z goes negative once p passes the power.
    passed = np.maximum(np.multiply(mean, power) - matched, 0)
    failure_probability = np.exp(-matched - passed) * (1 + passed + passed**2 / 2 + matched)
    return np.maximum(1 - failure_probability, 0)


def p_sequence(
    lam: float,
    s: float,
    q: float,
    eps: float = DEFAULT_EPS,
    length: int = 10,
    *,
    power: float | None = None,
) -> np.ndarray:
    """Compute Theorem 1's lower bounds p_d.

    Parameters
    ----------
    lam, s, q : the model's parameters.
    eps : the paper's ε′, the power that the test may lose.
    length : the number of terms.
    power : a measured power, to use in place of 1 − p_ext − ε′.

    Returns
    -------
    numpy.ndarray
        p_0 … p_(length − 1).

    Raises
    ------
    InputError
        If a parameter is out of range.

    Examples
    --------
    >>> p_sequence(lam=4, s=0.7, q=0.7, eps=0.1, length=3).round(4).tolist()
    [0.1531, 0.2465, 0.292]
    """
    mean, power = _get_mean_and_power(lam, s, q, eps, power)
    sequence = np.zeros(check_count("length", length, 0, MAX_LENGTH) + 1)
    for d in range(length):
        sequence[d + 1] = compute_p_step(sequence[d], mean, power)
    return sequence[1:]


def p_limit(
    lam: float, s: float, q: float, eps: float = DEFAULT_EPS, *, power: float | None = None
) -> float:
    """Compute the limit of p_d as d grows.

    Parameters
    ----------
    lam, s, q, eps, power : as for `p_sequence`.

    Returns
    -------
    float

    Raises
    ------
    InputError
        If a parameter is out of range.

    Examples
    --------
    >>> round(p_limit(lam=2, s=1, q=1), 5)
    0.41255
    """
    return float(_find_fixed_point(*_get_mean_and_power(lam, s, q, eps, power)))


def compute_p_limit_map(
    lam: float, s: ArrayLike, q: ArrayLike, eps: float = DEFAULT_EPS
) -> np.ndarray:
    """Return the limit of p_d, with one row per value of `q` and one column per value of `s`."""
    mean = lam * np.outer(np.asarray(q), np.asarray(s))
    return _find_fixed_point(mean, np.maximum(_compute_survival(mean) - eps, 0))


def depth_bounds(
    n: int,
    lam: float,
    s: float,
    q: float,
    d_max: int,
    eps: float = DEFAULT_EPS,
    *,
    power: float | None = None,
) -> np.ndarray:
    """Compute Theorem 1's bound at each depth, without its O(n^(−ε/3)) term.

    Depth d has p_min(l⁺, d_max − d). The theorem gives the root p_l⁺, which agrees whenever
    d_max ≥ l⁺, as it is for large n. Otherwise the root has p_d_max.

    Parameters
    ----------
    n : the number of network vertices.
    d_max : the depth at which the upward pass starts.
    lam, s, q, eps, power : as for `p_sequence`.

    Returns
    -------
    numpy.ndarray
        The bounds at depths 0 … d_max.

    Raises
    ------
    InputError
        If a parameter is out of range.
    """
    levels = np.arange(check_count("d_max", d_max, 0, MAX_LENGTH), -1, -1)
    l_plus = paper_l_plus(n)
    return p_sequence(lam, s, q, eps, l_plus + 1, power=power)[np.minimum(levels, l_plus)]


def paper_l(n: int) -> int:
    """Return the paper's test depth ⌊√(ln n)⌋ for `n` vertices, and at least 1."""
    return max(1, math.floor(math.sqrt(_compute_log_n(n))))


def paper_l_plus(n: int) -> int:
    """Return l⁺ = ⌊(ln n)^(3/4)⌋ for `n` vertices: the largest index of p in Theorem 1."""
    return math.floor(_compute_log_n(n) ** 0.75)


def paper_d_max(n: int, lam: float, q: float, eps: float = DEFAULT_DEPTH_EPS) -> int:
    """Compute the paper's starting depth.

    Parameters
    ----------
    n, lam, q : the model's parameters.
    eps : the paper's ε.

    Returns
    -------
    int
        ⌊(1 − ε) ln n / ln(λq)⌋.

    Raises
    ------
    InputError
        If λq ≤ 1, or a parameter is out of range.
    """
    growth = math.prod(check_model(lam, 1, q))
    if growth <= 1:
        raise InputError(
            f"The paper's d_max needs lam·q above 1, and it is {growth:.3g}. Raise lam or q."
        )
    return math.floor((1 - check_number("eps", eps, 0, 1)) * _compute_log_n(n) / math.log(growth))


def paper_log_threshold(n: int, lam: float, s: float, q: float, l: int) -> float:
    """Compute the log of the paper's test threshold.

    Parameters
    ----------
    n, lam, s, q : the model's parameters.
    l : the test depth.

    Returns
    -------
    float
        (λsq)^(l − 1) / ln n, or infinity on overflow.

    Raises
    ------
    InputError
        If a parameter is out of range.
    """
    mean = np.float64(math.prod(check_model(lam, s, q)))
    with np.errstate(over="ignore", divide="ignore"):
        return float(mean ** (check_count("l", l, 1) - 1) / _compute_log_n(n))


@dataclass(frozen=True)
class Condition:
    """One condition of Theorem 1. `holds` is None where the paper leaves it undecidable."""

    statement: str
    value: float
    holds: bool | None
    meaning: str


def conditions(lam: float, s: float, q: float) -> tuple[Condition, Condition, Condition]:
    """Evaluate the conditions of Theorem 1.

    Parameters
    ----------
    lam, s, q : the model's parameters.

    Returns
    -------
    tuple of Condition
        λsq > 1, qs² above Otter's constant, and λ > λ₀, which the paper leaves undetermined.

    Raises
    ------
    InputError
        If a parameter is out of range.
    """
    lam, s, q = check_model(lam, s, q)
    growth, correlation = lam * s * q, q * s * s
    return (
        Condition("λsq > 1", growth, growth > 1, "The tree that both sides share can grow."),
        Condition(
            f"qs² > {OTTER:.3f}",
            correlation,
            correlation > OTTER,
            "The two sides are alike enough for the tree test (Otter's threshold).",
        ),
        Condition("λ > λ₀", lam, None, "The paper proves that some λ₀ will do, but gives none."),
    )


def _compute_log_n(n: int) -> float:
    return math.log(check_count("n", n, 1))


def _get_mean_and_power(
    lam: float, s: float, q: float, eps: float, power: float | None
) -> tuple[float, float]:
    assumed = assumed_power(lam, s, q, eps)
    return lam * s * q, assumed if power is None else check_number("power", power, 0, 1)


def _compute_survival(mean: ArrayLike) -> np.ndarray:
    """The largest root of y = 1 − exp(−mean·y)."""
    # Lambert's W is singular at a mean of 1, where the root is 0 to within rounding anyway.
    is_supercritical = np.greater(mean, 1 + 1e-7)
    safe_mean = np.where(is_supercritical, mean, 2.0)
    return np.where(
        is_supercritical, 1 + lambertw(-safe_mean * np.exp(-safe_mean)).real / safe_mean, 0.0
    )


def _find_fixed_point(mean: ArrayLike, power: ArrayLike) -> np.ndarray:
    p = compute_p_step(0.0, mean, power)
    for _ in range(MAX_LENGTH):
        p, previous = compute_p_step(p, mean, power), p
        if np.abs(p - previous).max() < 1e-13:
            break
    return p
