import math

import numpy as np
import pytest
from scipy.stats import poisson

import diffalign
from diffalign import theory


def test_figure_3_and_remark_4():
    sequence = diffalign.p_sequence(lam=4, s=0.7, q=0.7, eps=0.1, length=10)
    assert sequence[:3] == pytest.approx([0.1531, 0.2465, 0.2920], abs=5e-5)
    assert (np.diff(sequence) > 0).all()
    assert theory.p_limit(4, 0.7, 0.7, 0.1) == pytest.approx(0.3225, abs=5e-5)
    assert theory.p_limit(2, 1, 1, 0.001) == pytest.approx(0.41255, abs=5e-6)
    assert theory.p_limit(2, 1, 1, 0) == pytest.approx(0.41321, abs=5e-6)


@pytest.mark.parametrize(("p", "mean", "power"), [(0, 2, 0.7), (0.3, 2.2, 0.8), (0.9, 6, 0.85)])
def test_step_matches_direct_sum(p, mean, power):
    y, z = np.ogrid[:80, :80]
    joint = poisson.pmf(y, mean * p) * poisson.pmf(z, max(mean * (power - p), 0))
    assert theory.compute_p_step(p, mean, power) == pytest.approx(joint[2 * y + z >= 3].sum())


@pytest.mark.parametrize("mean", [0, 0.5, 1.05, 2, 10, 800])
def test_extinction_is_limit_of_extinction_by_depth(mean):
    assert theory.extinction_probability(mean, 0) == 0
    assert theory.extinction_probability(mean, 1) == pytest.approx(math.exp(-mean))
    assert theory.extinction_probability(mean) == pytest.approx(
        theory.extinction_probability(mean, 2000)
    )


def test_bound_is_zero_when_subcritical():
    assert theory.extinction_probability(1) == 1
    assert not theory.p_sequence(2, 0.5, 1, eps=0).any()
    assert theory.p_limit(1.5, 0.5, 0.5) == 0


def test_limit_map_matches_p_limit():
    s, q = [0.3, 0.8, 1], [0.5, 0.9]
    expected = [[theory.p_limit(3, each_s, each_q) for each_s in s] for each_q in q]
    assert theory.compute_p_limit_map(3, s, q) == pytest.approx(np.array(expected))


def test_depth_bounds_are_capped_at_l_plus():
    p = theory.p_sequence(2.5, 0.98, 0.9)
    assert theory.paper_l_plus(2000) == 4
    assert theory.depth_bounds(2000, 2.5, 0.98, 0.9, 6) == pytest.approx(p[[4, 4, 4, 3, 2, 1, 0]])
    assert theory.depth_bounds(2000, 2.5, 0.98, 0.9, 1) == pytest.approx(p[[1, 0]])


def test_measured_power_overrides_assumed_power():
    assumed = theory.assumed_power(3, 0.95, 0.9)
    plain = theory.p_sequence(3, 0.95, 0.9)
    assert theory.p_sequence(3, 0.95, 0.9, power=assumed) == pytest.approx(plain)
    assert (theory.p_sequence(3, 0.95, 0.9, power=assumed / 2) < plain).all()


def test_paper_parameter_choices():
    assert [theory.paper_l(n) for n in (1, 1000, 8103, 8104)] == [1, 2, 2, 3]
    assert theory.paper_d_max(2000, 2.5, 0.9) == 8
    assert theory.paper_log_threshold(1000, 4, 0.7, 0.7, 2) == pytest.approx(1.96 / math.log(1000))
    assert theory.paper_log_threshold(1000, 10, 1, 1, 500) == math.inf
    with pytest.raises(ValueError, match="lam·q above 1"):
        theory.paper_d_max(2000, 2, 0.5)


@pytest.mark.parametrize(
    ("model", "holds"),
    [((4, 0.7, 0.7), [True, True]), ((4, 0.6, 0.9), [True, False]), ((1, 1, 1), [False, True])],
)
def test_conditions(model, holds):
    assert [condition.holds for condition in theory.conditions(*model)] == [*holds, None]


@pytest.mark.parametrize("bad", [{"lam": math.nan}, {"s": 0}, {"eps": -1}, {"length": 2.5}])
def test_invalid_values_are_named_in_error(bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} must"):
        theory.p_sequence(**({"lam": 3, "s": 0.9, "q": 0.9} | bad))
