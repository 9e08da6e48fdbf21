"""Columns of numbers in text files, as people type and export them."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from hybridsearch.errors import InputError

# A spreadsheet's error value, such as #DIV/0!, is a damaged field and does not start a comment.
_COMMENT = re.compile(r"%|#(?!(?:DIV/0|NULL|NUM|REF|VALUE)!|NAME\?|N/A)")


def read_lines(path: Path, expected: str) -> Iterator[str]:
    """The lines of a text file. `expected` says to the user what it should have been."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from file
    except (FileNotFoundError, IsADirectoryError):
        raise InputError(f"{path}: no such file; check the path") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not {expected}; if it is text, save it as UTF-8") from None


def read_fields(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The number and fields of each line of a table, without comments and blank lines.

    Fields are separated by white space, commas, semicolons or brackets.
    """
    for number, line in enumerate(read_lines(path, "a table in UTF-8"), start=1):
        if fields := re.findall(r"""[^\s,;"'()[\]]+""", _COMMENT.split(line)[0]):
            yield number, fields


def read_numbers(path: Path, meaning: str, columns: Collection[int]) -> np.ndarray:
    """The rows of a table, shape (rows, columns), past any headings.

    `meaning` describes a row to the user, and `columns` lists the widths allowed.
    """
    rows: list[list[float]] = []
    for number, fields in read_fields(path):
        if not rows and is_heading(fields):
            continue
        try:
            row = [float(field) for field in fields]
        except ValueError:
            row = []
        if len(row) not in ([len(rows[0])] if rows else columns):
            raise InputError(
                f"{path}, line {number}: cannot read {' '.join(fields)[:60]!r}; "
                f"give {meaning} on every line, with decimal points, and any notes after a #"
            )
        rows.append(row)
    if not rows:
        raise InputError(f"{path} holds no numbers in columns; give {meaning} on every line")
    return np.array(rows)


def is_heading(fields: list[str]) -> bool:
    """Whether a line is words. A row with one damaged field is not: it must be reported."""
    numbers = [bool(re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", field)) for field in fields]
    return not numbers[0] and 2 * sum(numbers) < len(fields)
