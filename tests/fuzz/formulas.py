"""Fuzz the formula parser and evaluator: nothing but values, a `Refusal` or a `Failure` may come out.

pip install atheris && python tests/fuzz/formulas.py -max_total_time=600
"""

import sys
import warnings

import atheris
import numpy as np

with atheris.instrument_imports(include=["truerisk"]):
    from truerisk.core.errors import Failure, Refusal
    from truerisk.core.formula import FUNCTIONS, evaluate, expression
    from truerisk.core.layout import Layout, Variable

LAYOUT = Layout((Variable("x"), Variable("z"), Variable("region", ("rural", "urban"))))
POINTS = np.array([[0.5, -2.0, 0.0], [0.0, 1e200, 1.0], [3.0, 1.0, 1.0]])
PARAMETERS = {"k": 2.0}
# Random bytes seldom make a formula, so most inputs are spelt with these.
WORDS = [
    *"xxxzke0129.(((())))+-*/^,<>=²−π`' ",
    "**",
    "==",
    "!=",
    "<=",
    " and ",
    " or ",
    " not ",
    "pi",
    "1e308",
    "9^9^9",
]
WORDS += ["region", '"rural"', 'region=="urban"', " if ", "lambda", "(" * 50, "-" * 200, *(f"{f}(" for f in FUNCTIONS)]


def compute(data):
    if data[:1] < b"\x20":
        formula = data[1:].decode(errors="replace")
    else:
        formula = "".join(WORDS[byte % len(WORDS)] for byte in data[1:])
    try:
        parsed = expression(formula)
        parsed.evaluate(LAYOUT, POINTS, PARAMETERS)
        parsed.degree(LAYOUT, PARAMETERS)
        values = evaluate(formula, LAYOUT, POINTS, PARAMETERS)
    except (Refusal, Failure) as error:
        str(error).encode()
        return
    assert values.shape == (len(POINTS),)
    assert values.dtype == np.float64
    assert np.isfinite(values).all()


if __name__ == "__main__":
    warnings.simplefilter("error")
    atheris.Setup([*sys.argv, "-timeout=20"], compute)
    atheris.Fuzz()
