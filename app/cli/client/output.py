"""Results go to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

Document: TypeAlias = dict[str, Any]


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(text: str = "") -> None:
    _console().print(printable(text), soft_wrap=True)


def note(text: str) -> None:
    _console(stderr=True).print(printable(text), soft_wrap=True)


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
        from app.writers.spreadsheet import (
            to_csv,  # It loads NumPy, which most commands do not need.
        )

        print_bytes(to_csv(columns))


def print_bytes(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def print_table(columns: Mapping[str, Sequence[Any]]) -> None:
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
    _console().print(table)


def progress_bars() -> Progress:
    console = _console(stderr=True)
    return Progress(
        TextColumn("{task.description}"),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )


def _console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def _shown(cells: Sequence[Any]) -> list[str]:
    """Shares get the same decimals all down their column."""
    if all(isinstance(cell, float) and 0 <= cell <= 1 for cell in cells):
        return [f"{cell:.3f}" for cell in cells]
    return list(map(_shown_alone, cells))


def _shown_alone(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.4g}" if abs(cell) < 1000 else f"{cell:.1f}".removesuffix(".0")
    return "" if cell is None else printable(str(cell))
