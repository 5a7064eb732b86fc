"""What notebooks get of any result."""

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bandwise.core.errors import import_extra

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


def pandas_frame(table: pl.DataFrame) -> pd.DataFrame:
    """Polars' own conversion needs pyarrow, which is larger than all of pandas."""
    return import_extra("pandas", "pandas").DataFrame(table.to_dict(as_series=False))


def html_summary(answer: str, rows: Sequence[Sequence[str]], notes: Sequence[str]) -> str:
    """What a notebook shows: an answer, a table whose first row is its heading, and notes. All are plain text."""

    def tagged(tag: str, texts: Sequence[str]) -> str:
        return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

    body = "".join(f"<tr>{tagged('td' if place else 'th', row)}</tr>" for place, row in enumerate(rows))
    # These classes keep Jupyter from reading text between dollar signs as mathematics.
    opening = '<div class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}{tagged('strong', [answer])}<table>{body}</table>{tagged('p', notes)}</div>"
