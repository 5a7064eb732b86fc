"""Colours for problems' own pictures, told apart with any common colour blindness (Okabe and Ito, 2008)."""

import functools

# The first two come with Matplotlib. STIX matches a paper set in Times, and halves the time that a PDF takes.
_FONTS = (
    *("STIXGeneral", "DejaVu Sans", "Noto Sans CJK JP", "WenQuanYi Micro Hei"),
    *("Microsoft YaHei", "Malgun Gothic", "Hiragino Sans", "Arial Unicode MS"),
)

SERIES = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
FAILURE = "#D55E00"
NEUTRAL = "#999999"


def series_colour(index: int) -> str:
    """The colour of a slice, band or operator."""
    return SERIES[index % len(SERIES)]


@functools.cache
def fonts() -> list[str]:
    """Those of our fonts that this machine has. Each letter is drawn in the first that has it."""
    from matplotlib.font_manager import fontManager

    return [name for name in _FONTS if name in fontManager.get_font_names()]


@functools.cache
def _drawable(letter: str) -> str:
    """The letter, or its Latin spelling if no font has it."""
    from anyascii import anyascii
    from matplotlib.font_manager import findfont, get_font

    return letter if any(get_font(findfont(name)).get_char_index(ord(letter)) for name in fonts()) else anyascii(letter)


def literal(text: str) -> str:
    """A user's text for a Matplotlib label, kept from being read as mathematics or hidden from a legend."""
    text = "".join(letter if letter.isascii() else _drawable(letter) for letter in text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def clock_text(seconds: float) -> str:
    """A time of day, from seconds since midnight."""
    return "{:02}:{:02}".format(*divmod(int(seconds + 0.5) // 60 % 1440, 60))
