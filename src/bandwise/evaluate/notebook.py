"""What `print` and notebooks show of any result."""

import html
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bandwise.core.errors import import_extra
from bandwise.evaluate.display import Cell

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


def pandas_frame(table: pl.DataFrame) -> pd.DataFrame:
    """Polars' own conversion needs pyarrow, which is larger than all of pandas."""
    return import_extra("pandas", "pandas").DataFrame(table.to_dict(as_series=False))


class Summarised(ABC):
    """A result that shows itself as an answer, a table and notes. All are plain text."""

    @abstractmethod
    def _summary(self) -> tuple[str, Sequence[Sequence[Cell]], Sequence[str]]:
        """The table's first row is its heading."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._summary()[0]}>"

    def __str__(self) -> str:
        answer, rows, notes = self._summary()
        widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
        lines = ("   ".join(map(str.ljust, map(str, row), widths, strict=True)).rstrip() for row in rows)
        return "\n".join([*lines, "", *notes, answer])

    def _repr_html_(self) -> str:
        def tagged(tag: str, texts: Sequence[Cell]) -> str:
            return "".join(f"<{tag}>{html.escape(str(text))}</{tag}>" for text in texts)

        answer, rows, notes = self._summary()
        body = "".join(f"<tr>{tagged('td' if place else 'th', row)}</tr>" for place, row in enumerate(rows))
        # These classes keep Jupyter from reading text between dollar signs as mathematics.
        opening = '<div class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}{tagged('strong', [answer])}<table>{body}</table>{tagged('p', notes)}</div>"
