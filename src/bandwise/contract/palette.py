"""Colours for problems' own pictures, told apart with any common colour blindness (Okabe and Ito, 2008)."""

SERIES = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
FAILURE = "#D55E00"
NEUTRAL = "#999999"


def series_colour(index: int) -> str:
    """The colour of a slice, band or operator."""
    return SERIES[index % len(SERIES)]


def literal(text: str) -> str:
    """A user's text for a Matplotlib label, kept from being read as mathematics or hidden from a legend."""
    return text.replace("$", r"\$") if not text.startswith("_") else " " + text.replace("$", r"\$")


def clock_text(seconds: float) -> str:
    """A time of day, from seconds since midnight."""
    return "{:02}:{:02}".format(*divmod(int(seconds + 0.5) // 60 % 1440, 60))
