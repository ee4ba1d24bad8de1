"""Measuring text and fitting it into a width, without a layout pass."""

import unicodedata
from functools import lru_cache

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.ft2font import LoadFlags

# Bundled with matplotlib. It is wider than the fonts that a browser puts in its place, so measured text always fits.
FAMILY = "DejaVu Sans"

_UNITS = 100
_LONGEST = 1_000
_BIDI_CONTROLS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """On one line, and without the characters that XML forbids or that reorder the text around them."""
    return "".join(
        "\ufffd" if unicodedata.category(each) in ("Cc", "Cs", "Cn") or each in _BIDI_CONTROLS else each
        for each in " ".join(text.split())
    )


@lru_cache(maxsize=4096)
def _advance(character: str) -> float:
    font = get_font(findfont(FontProperties(family=FAMILY)))
    if not font.get_char_index(ord(character)):
        return 1.15
    font.set_size(_UNITS, 72)
    return font.load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / _UNITS


def width(text: str, size: float) -> float:
    return size * sum(map(_advance, text))


def shortened(text: str, size: float, room: float) -> str:
    """Cut in the middle, since long names tend to differ at an end."""
    text = printable(text)
    if (needed := width(text, size)) <= room:
        return text
    for kept in range(min(len(text), int(len(text) * room / needed) + 2), 0, -1):
        cut = text[: (kept + 1) // 2] + "…" + text[len(text) - kept // 2 :]
        if width(cut, size) <= room:
            return cut
    return "…"


def wrapped(text: str, size: float, room: float, most_lines: int) -> list[str]:
    lines: list[str] = []
    for word in printable(text[:_LONGEST]).split():
        if lines and (len(lines) == most_lines or width(f"{lines[-1]} {word}", size) <= room):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [shortened(line, size, room) for line in lines]


@lru_cache(maxsize=4096)
def _family_with(character: str) -> str:
    """The first installed font that has a character."""
    fonts = sorted(fontManager.ttflist, key=lambda entry: (entry.name != FAMILY, entry.name))
    regular = (
        each for each in fonts if each.style == "normal" and each.weight == 400 and "Last Resort" not in each.name
    )
    return next((each.name for each in regular if get_font(each.fname).get_char_index(ord(character))), FAMILY)


def families(text: str) -> list[str]:
    """The fonts that a text needs."""
    return list(dict.fromkeys([FAMILY, *(_family_with(each) for each in text if not each.isascii()), "sans-serif"]))
