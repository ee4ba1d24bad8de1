"""Numbers for people: no more digits than their errors support."""

import math
from collections.abc import Mapping
from typing import Any

_MOST_DIGITS = 15


def plain(number: float | None, digits: int = 4) -> str:
    """To so many significant digits. From four digits up, all those before the point are kept."""
    if number is None or not math.isfinite(number):
        return "undefined"
    if 10**digits <= abs(number) < 1e9 or (isinstance(number, int) and abs(number) < 1e15):
        return f"{number if digits >= 4 else float(f'{number:.{digits}g}'):,.0f}"
    return _short_exponent(f"{number + 0:.{digits}g}")


def with_error(value: float | None, std_error: float | None) -> str:
    """The error to two digits, and the value to the same place. An exact value gets six digits."""
    if value is None:
        return "undefined"
    if not std_error:
        return plain(value, 6) if std_error == 0 else f"{plain(value, 3)} ± ?"
    place = _power(std_error) - 1
    power = _power(max(abs(value), std_error))
    if power - place >= _MOST_DIGITS:
        return f"{plain(value, _MOST_DIGITS)} ± {plain(std_error, 2)}"
    if -5 <= power < 9:
        return " ± ".join(f"{round(each, -place) + 0:,.{max(0, -place)}f}" for each in (value, std_error))
    scaled = (float(f"{mantissa}e{int(exponent) - power}") for mantissa, exponent in map(_parts, (value, std_error)))
    return "({:.{places}f} ± {:.{places}f})e{}".format(*scaled, power, places=power - place)


def supported(value: float | None, std_error: float | None) -> str:
    """A value alone, to the place of its error's second digit."""
    if not value or not std_error:
        return plain(value)
    return plain(value, min(max(_power(abs(value)) - _power(std_error) + 2, 1), _MOST_DIGITS))


def written(estimate: Mapping[str, Any]) -> str:
    return with_error(estimate["value"], estimate["std_error"])


def _parts(number: float) -> list[str]:
    return f"{number:.17e}".split("e")


def _power(number: float) -> int:
    """The power of ten of the first digit, once the number is rounded to two."""
    return int(f"{number:.1e}".partition("e")[2])


def _short_exponent(text: str) -> str:
    mantissa, _, exponent = text.partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa
