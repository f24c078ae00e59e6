"""The compiled matrix products, against numpy's in double precision."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dt_rl_agent.learners.compiled.products import NO_FLOOR, linear, multiply, product

# On both sides of each limit of the tiles.
ROWS = st.sampled_from([2, 63, 64, 65, 66, 131, 256])
TERMS = st.sampled_from([2, 7, 64, 512, 513])
WIDTHS = st.sampled_from([2, 63, 64, 96, 128, 256])


def numbers(*shapes):
    random = np.random.default_rng(0)
    return [random.standard_normal(shape, np.float32) for shape in shapes]


@given(ROWS, TERMS, WIDTHS, st.sampled_from([np.float32(0), NO_FLOOR]))
def test_a_layer_is_its_product_plus_its_biases(rows, terms, width, floor):
    inputs, matrix, biases = numbers((rows, terms), (width, terms), width)
    expected = np.maximum(inputs.astype(float) @ matrix.T + biases, floor)
    np.testing.assert_allclose(linear(inputs, matrix, biases, floor), expected, atol=2e-4)


@given(ROWS, TERMS, WIDTHS)
def test_a_product_fills_its_place_and_nothing_beside_it(rows, terms, width):
    left, right = numbers((terms, rows), (terms, width))
    expected, room = left.T.astype(float) @ right, np.full(rows * width + 6, 7, np.float32)
    multiply(left.T, right, out := room[3:-3].reshape(rows, width))
    np.testing.assert_allclose(out, expected, atol=2e-4)
    assert room[:3].tolist() == room[-3:].tolist() == [7, 7, 7]
    np.testing.assert_allclose(product(left.T.copy(), right), expected, atol=2e-4)


def test_relu_does_not_hide_a_bad_number():
    inputs, matrix, biases = numbers((64, 5), (64, 5), 64)
    inputs[9, 2] = np.nan
    bad = np.isnan(linear(inputs, matrix, biases, np.float32(0)))
    assert bad[9].all() and bad.sum() == 64
