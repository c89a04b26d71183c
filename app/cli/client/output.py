"""Results go to standard output, and everything else to standard error.

Rich is loaded only for a table, so that `--help` and a pipe are quick.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from app.writers.cells import csv_line

Document: TypeAlias = dict[str, Any]


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(text: str = "") -> None:
    print(printable(text))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        note(f"Warning: {warning}")


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2 if sys.stdout.isatty() else None))


def print_rows(columns: Mapping[str, Sequence[Any]]) -> None:
    """A table on a terminal, and CSV in a pipe."""
    if sys.stdout.isatty():
        print_table(columns)
    else:
        rows = [columns, *zip(*columns.values(), strict=True)]
        print_bytes(b"".join(csv_line(map(_as_cell, row)) for row in rows))


def print_bytes(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def print_table(columns: Mapping[str, Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, cells in columns.items():
        is_numeric = all(isinstance(cell, int | float | None) for cell in cells)
        table.add_column(
            printable(name),
            justify="right" if is_numeric else "left",
            overflow="fold",
            no_wrap=name == "id",
        )
    for row in zip(*map(_shown, columns.values()), strict=True):
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False).print(table)


def _shown(cells: Sequence[Any]) -> list[str]:
    """Shares get the same decimals all down their column."""
    if all(isinstance(cell, float) and 0 <= cell <= 1 for cell in cells):
        return [f"{cell:.3f}" for cell in cells]
    return list(map(_shown_alone, cells))


def _shown_alone(cell: object) -> str:
    if isinstance(cell, list):
        return ", ".join(map(_shown_alone, cell))
    if isinstance(cell, float):
        return f"{cell:.4g}" if abs(cell) < 1000 else f"{cell:.1f}".removesuffix(".0")
    return "" if cell is None else printable(str(cell))


def _as_cell(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
