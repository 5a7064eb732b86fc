"""Turning a file's bytes into text."""

import charset_normalizer

# Tables and settings are nearly all digits and ASCII, which tell little about a code page, so only the common ones
# are tried, and no amount of punctuation rules one out.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "gb18030"]


def decode(content: bytes) -> tuple[str, str] | None:
    """The text and the name of its encoding, or `None` if the bytes are not text."""
    match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0).best()
    return None if match is None else (str(match).lstrip("\ufeff"), match.encoding)
