"""The anisotropic Hölder classes."""

from fractions import Fraction

import numpy as np
import pytest

from mixdc.theory.smoothness import derivative_orders, holder_quotients


def test_derivative_orders_exclude_weighted_order_one():
    assert derivative_orders([0.5, 1.5]) == {(0, 0): 0, (0, 1): Fraction(2, 3)}
    assert set(derivative_orders([1.2, 6])) == {(0, k) for k in range(6)} | {(1, 0)}


def test_holder_quotients_equal_second_derivative_of_parabola():
    def derivative(z, k):
        return [z[:, 0] ** 2, 2 * z[:, 0]][k[0]]

    z, step = np.random.default_rng(0).normal(size=(2, 10, 1))
    quotients = holder_quotients(derivative, [2], z, step)
    assert list(quotients) == [(1,)]
    assert quotients[(1,)] == pytest.approx(2)


def test_holder_quotients_are_zero_for_unconstrained_increment():
    # For k = (0, 0), only the first coordinate is constrained.
    z, step = np.zeros((1, 2)), np.array([[0.0, 0.25]])
    actual = holder_quotients(lambda z, k: z[:, 1], [0.5, 1.5], z, step)
    assert actual == {(0, 0): pytest.approx([0]), (0, 1): pytest.approx([0.5])}
