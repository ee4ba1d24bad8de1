"""The built-in populations."""

from itertools import product
from typing import Any

Json = dict[str, Any]

_UNIT = {"name": "x", "distribution": "uniform"}
_TEN_CENTRES = {
    "blue": [
        *([1.9, 0.3], [0.6, -1.1], [2.3, -0.9], [-0.4, 0.2], [1.1, 1.4]),
        *([0.9, -0.2], [2.6, 1.0], [-0.2, -1.3], [1.5, -1.6], [0.1, 2.3]),
    ],
    "orange": [
        *([-0.9, 1.5], [0.4, 0.8], [-1.4, 0.1], [1.3, 2.3], [-0.3, 1.2]),
        *([1.6, -0.6], [-1.1, 2.4], [1.8, 1.3], [-1.0, -0.8], [0.5, 1.7]),
    ],
}
# The lit segments of each digit: top, upper left, upper right, middle, lower left, lower right, bottom.
_DIGITS = ("1110111", "0010010", "1011101", "1011011", "0111010", "1101011", "1101111", "1010010", "1111111", "1111011")


def _curve(description: str, mean: str) -> Json:
    return {
        "kind": "regression",
        "description": f"{description} Sweep `population.noise` to change the noise's sd.",
        "features": [_UNIT],
        "mean": mean,
        "noise": {"sd": "noise"},
        "parameters": {"noise": 0.3},
    }


def _category(name: str, **shares: float) -> Json:
    return {"name": name, "distribution": "categorical", "levels": list(shares), "probabilities": list(shares.values())}


def _led_rows() -> list[Json]:
    rows = []
    for shown, (digit, lit) in product(product("01", repeat=7), enumerate(_DIGITS)):
        faults = sum(seen != meant for seen, meant in zip(shown, lit, strict=True))
        segments = {f"s{place + 1}": int(seen) for place, seen in enumerate(shown)}
        rows.append(segments | {"y": str(digit), "probability": 9 ** (7 - faults) / 10**8})
    return rows


_INVENTED = "Every number is invented for teaching and describes no real society; race and gender have neutral labels."
_INCOME = {
    "kind": "regression",
    "description": "Adult income in thousands a year. It jumps at a degree (16 years of education), and experience "
    f"pays differently by occupation. {_INVENTED}",
    "features": [
        {
            "name": "education",
            "distribution": "discrete",
            "values": [9, 10, 12, 13, 14, 16, 18, 20],
            "probabilities": [0.08, 0.1, 0.27, 0.1, 0.13, 0.2, 0.09, 0.03],
        },
        _category("occupation", service=0.3, manual=0.22, clerical=0.23, professional=0.25),
        _category("region", rural=0.25, town=0.35, city=0.4),
        {"name": "parents_status", "distribution": "normal"},
        _category("race", a=0.6, b=0.25, c=0.15),
        _category("gender", a=0.5, b=0.5),
        {"name": "experience", "distribution": "uniform", "low": 0, "high": 40},
    ],
    "mean": "21 + 1.2*(education - 9) + 14*(education >= 16)"
    ' + 3*(occupation == "manual") + 4*(occupation == "clerical") + 6*(occupation == "professional")'
    ' - 3*(region == "rural") + 4*(region == "city") + 2.5*parents_status'
    ' - 2*(race == "b") - 1*(race == "c") - 2*(gender == "b")'
    ' + experience*(1 - experience/70)*(0.3 + 0.3*(occupation == "clerical") + 1.4*(occupation == "professional"))',
    "noise": {"sd": "noise"},
    "parameters": {"noise": 7},
}

POPULATIONS: dict[str, Json] = {
    "noisy-sine": _curve("A moderately curved truth: one period of a sine.", "sin(2*pi*x)"),
    "nearly-linear": _curve("A truth that a straight line almost fits.", "2*x + 0.2*x^2"),
    "wiggly": _curve("A very wiggly truth: four periods of a sine on a slope.", "x + sin(8*pi*x)"),
    "zero-on-the-interval": {
        "kind": "regression",
        "description": "x is uniform on [0, 1] and the response is always 0, so a predictor's risk is its mean square.",
        "features": [_UNIT],
        "mean": "0",
    },
    "rare-group": {
        "kind": "table",
        "description": "The response is always 0. One case in ten has x = 1, and a small sample often misses them.",
        "rows": [{"x": 0, "y": 0, "probability": 0.9}, {"x": 1, "y": 0, "probability": 0.1}],
    },
    "two-points": {
        "kind": "table",
        "description": "x is 0 or 1 with equal chances, and the response equals x.",
        "rows": [{"x": 0, "y": 0, "probability": 0.5}, {"x": 1, "y": 1, "probability": 0.5}],
    },
    "friedman-1": {
        "kind": "regression",
        "description": "Friedman's first benchmark: ten uniform features, of which x1 to x5 matter, and noise of sd 1.",
        "features": [_UNIT | {"count": 10}],
        "mean": "10*sin(pi*x1*x2) + 20*(x3 - 0.5)^2 + 10*x4 + 5*x5",
        "noise": {"sd": 1},
    },
    "many-weak-effects": {
        "kind": "regression",
        "description": "Sixty independent normal features, each with the coefficient 0.2, and noise of sd 0.5.",
        "features": [{"name": "x", "distribution": "normal", "count": 60}],
        "mean": {"coefficients": [0.2] * 60},
        "noise": {"sd": 0.5},
    },
    "few-strong-effects": {
        "kind": "regression",
        "description": "Twenty independent normal features, of which only the first three matter, and noise of sd 1.",
        "features": [{"name": "x", "distribution": "normal", "count": 20}],
        "mean": {"coefficients": [3, -2, 1.5, *[0] * 17]},
        "noise": {"sd": 1},
    },
    "income": _INCOME,
    "economic-vulnerability": {
        "kind": "threshold",
        "description": f"Whether the population `income` falls below 60% of its median. {_INVENTED}",
        "population": _INCOME,
        "cutoff": {"fraction_of_median": 0.6},
        "classes": {"below": "vulnerable", "above": "secure"},
    },
    "gaussian-mixture": {
        "kind": "mixture",
        "description": "Two classes in the plane, each an equal mixture of ten Gaussians, with a winding boundary.",
        "components": [
            {"class": label, "mean": centre, "covariance": 0.2}
            for label, centres in _TEN_CENTRES.items()
            for centre in centres
        ],
    },
    "twonorm": {
        "kind": "mixture",
        "description": "Breiman's twonorm: two unit Gaussians in 20 dimensions, 4 apart. The Bayes error is Φ(−2).",
        "components": [{"class": "a", "mean": [2 / 20**0.5] * 20}, {"class": "b", "mean": [-2 / 20**0.5] * 20}],
    },
    "led-display": {
        "kind": "table",
        "description": "Breiman's LED display: a digit from seven segments, each wrong one time in ten.",
        "rows": _led_rows(),
    },
    "three-clusters": {
        "kind": "mixture",
        "description": "Three round, well separated groups in the plane, each with variance 0.5 in either feature.",
        "components": [
            {"class": label, "mean": centre, "covariance": 0.5}
            for label, centre in {"a": [0, 0], "b": [5, 1], "c": [2, 5]}.items()
        ],
    },
    "two-factors": {
        "kind": "regression",
        "description": "Six test scores of variance 1. One hidden factor gives x1 to x3 loadings of 0.9, and another "
        "gives x4 to x6 loadings of 0.7. The response is 0 and plays no part.",
        "features": [{"name": "x", "distribution": "normal", "count": 6}],
        "correlation": [
            [1 if i == j else (0.81, 0.49)[i // 3] * (i // 3 == j // 3) for j in range(6)] for i in range(6)
        ],
        "mean": "0",
    },
}
