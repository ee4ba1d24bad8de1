import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from truerisk.core.errors import Refusal
from truerisk.core.formula import evaluate, expression
from truerisk.core.layout import Layout, Variable

LAYOUT = Layout((Variable("x"), Variable("region", ("rural", "urban")), Variable("years of school")))
POINT = np.array([[2.0, 0, 12]])


def value(formula):
    return evaluate(formula, LAYOUT, POINT, {"lambda": 3})[0]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("-x^2", -4),
        ("2^3^2", 512),
        ("2*x^2 + 1", 9),
        ("x² − 1", 3),
        ("1/2", 0.5),
        ("05 + .5 + 1e1", 15.5),
        ("lambda*x", 6),
        ("(x > 1) + (x > 1)", 2),
        ("1 < x < 2", 0),
        ("x > 1 and not x > 3 or 0", 1),
        ("10*(region == \"rural\") + (region != 'rural')", 10),
        ("`years of school` / 4", 3),
        ("max(1, x, 1.5) + min(x, 0)", 2),
        ("where(x > 5, log(x - 5), e)", math.e),
        ("sigmoid(0) + sign(-x) + floor(pi)", 2.5),
        ("log(1 - sigmoid(50*x))", -100),
        ("2 - sigmoid(0) - 1 - sigmoid(0)", 0),
        (7, 7),
    ],
)
def test_arithmetic_means_what_a_student_means(formula, expected):
    assert value(formula) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("2x", "2*x"),
        ("y = x", "right-hand side"),
        ("sin(x", "brackets"),
        ("x.real", "not allowed"),
        ("x[0]", "not allowed"),
        ("open('f')", "not a function"),
        ("x if x else 1", "operator is missing"),
        ("sin(x, 1)", "takes 1"),
        ("0,5", "decimals take a point"),
        ("z", "'z'"),
        ("region + 1", "is a category"),
        ('region == "town"', "no level 'town'"),
        ("log(-x)", "no finite value at x = 2"),
        ("9^9^9", "no finite value"),
        ("(" * 3000 + "x" + ")" * 3000, "too deeply"),
    ],
    ids=lambda each: each[:20],
)
def test_a_refusal_names_its_cause(formula, cause):
    with pytest.raises(Refusal) as caught:
        value(formula)
    assert cause in str(caught.value)


POLYNOMIALS = st.recursive(
    st.sampled_from(["x", "1", "2.5"]),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from("+-*"), inner).map(lambda parts: "({} {} {})".format(*parts)),
        inner.map("({})^2".format),
    ),
    max_leaves=4,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(POLYNOMIALS)
def test_a_polynomial_of_the_claimed_degree_reproduces_the_formula(formula):
    layout, x = Layout((Variable("x"),)), np.cos(np.linspace(0, np.pi, 300))
    values = evaluate(formula, layout, x[:, None], {})
    fit = np.polynomial.Chebyshev.fit(x, values, int(expression(formula).degree(layout, {}).total))
    np.testing.assert_allclose(fit(x), values, atol=1e-9 * max(1, abs(values).max()))
