"""Sentences and a table, shown as text in a terminal and as HTML in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from textwrap import fill

import pandas as pd

from xcausal.display.words import number

MOST_ROWS, WIDTH = 40, 100


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """A result in words. Print it, or leave it as the last line of a notebook's cell.

    Attributes
    ----------
    title
        What was analysed.
    sentences
        What was found.
    table
        The figures, in full, as a pandas DataFrame. Shares run from 0 to 1.
    """

    title: str
    sentences: Sequence[str]
    table: pd.DataFrame | None = None
    #: The columns of the table to show as percentages.
    shares: Sequence[str] = ()
    #: How to read the rest.
    notes: Sequence[str] = ()

    def __str__(self) -> str:
        blocks = [
            "\n".join(fill(_printable(text), WIDTH) for text in (self.title, *self.sentences))
        ]
        if (shown := self._shown()) is not None:
            blocks.append(_aligned(shown))
        return "\n\n".join(filter(None, [*blocks, "\n".join(self._rest())]))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        parts = [f"<p><strong>{escape(self.title)}</strong></p>"]
        parts += [f"<p>{escape(sentence)}</p>" for sentence in self.sentences]
        if (shown := self._shown()) is not None:
            parts.append(shown.to_html(index=False, border=0, escape=True))
        parts += [f"<p>{rest}</p>" for rest in self._rest()]
        # The classes stop MathJax from reading a name with $ as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _shown(self) -> pd.DataFrame | None:
        if self.table is None or self.table.empty:
            return None
        top = self.table.head(MOST_ROWS)
        return pd.DataFrame(
            {_printable(key): [_cell(v, key in self.shares) for v in top[key]] for key in top}
        )

    def _rest(self) -> list[str]:
        hidden = 0 if self.table is None else len(self.table) - MOST_ROWS
        cut = [f"{hidden} more rows are in this summary's .table."] if hidden > 0 else []
        return [*cut, *self.notes]


def _cell(value: object, is_share: bool) -> str:
    if not isinstance(value, float):
        return _printable(value)
    return "" if pd.isna(value) else f"{value:.1%}" if is_share else number(value)


def _printable(text: object) -> str:
    """A name from a file must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def _aligned(table: pd.DataFrame) -> str:
    columns = []
    for name, cells in table.items():
        width = max(len(str(name)), *map(len, cells))
        is_text = any(cell[:1].isalpha() and cell != "inf" for cell in cells)
        columns.append([f"{cell:{'<' if is_text else '>'}{width}}" for cell in (name, *cells)])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
