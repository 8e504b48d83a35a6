import numpy as np

from diffalign.compute.jit import kernel
from diffalign.compute.simd import LANES, lane_exp, lane_log, load, reduce_max, reduce_sum, store


@kernel
def apply_lane_functions(numbers):
    exp, log, reductions = (
        np.empty_like(numbers),
        np.empty_like(numbers),
        np.empty((len(numbers), 2)),
    )
    for row in range(len(numbers)):
        lanes = load(numbers, row)
        store(exp, row, lane_exp(lanes))
        store(log, row, lane_log(lane_exp(lanes)))
        reductions[row, 0], reductions[row, 1] = reduce_sum(lanes), reduce_max(lanes)
    return exp, log, reductions


def test_lane_functions_agree_with_numpy():
    numbers = np.random.default_rng(0).uniform(-1, 1, (200, LANES)) ** 3 * 690
    exp, log, reductions = apply_lane_functions(numbers)
    np.testing.assert_allclose(exp, np.exp(numbers), rtol=1e-8)
    np.testing.assert_allclose(log, numbers, rtol=0, atol=1e-8)
    np.testing.assert_allclose(reductions.T, [numbers.sum(axis=1), numbers.max(axis=1)])


def test_the_exponential_stays_finite_and_above_zero():
    exp, log, _ = apply_lane_functions(np.array([[-np.inf, -1e30, 1e30, np.inf] * 2]))
    assert (exp > 0).all()
    assert np.isfinite([exp, log]).all()
