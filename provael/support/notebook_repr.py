"""Results show as a heading and a short table, at a prompt and in a notebook."""

import html
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame

_ROWS = 20


class Brief:
    """Gives a result its `repr`, and its display in Jupyter."""

    def _brief(self) -> tuple[str, "DataFrame"]:
        """Return the heading and the table."""
        raise NotImplementedError

    def __repr__(self) -> str:
        heading, table = self._brief()
        return f"{heading}\n{table.to_string(max_rows=_ROWS, index=False, max_colwidth=60)}"

    def __str__(self) -> str:
        return repr(self)

    def _repr_html_(self) -> str:
        heading, table = self._brief()
        # Jupyter would take the text between two dollar signs for mathematics.
        page = f"<p><b>{html.escape(heading)}</b></p>{table.to_html(max_rows=_ROWS, index=False)}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{page}</div>'
