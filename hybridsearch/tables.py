"""Columns of numbers in text files, as people type and export them."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from hybridsearch.errors import InputError

# A spreadsheet's error value, such as #DIV/0!, is a damaged field and does not start a comment.
_COMMENT = re.compile(r"%|#(?!(?:DIV/0|NULL|NUM|REF|VALUE)!|NAME\?|N/A)")


def read_numbers(path: Path, meaning: str, columns: Collection[int]) -> np.ndarray:
    """The rows of a table, shape (rows, columns), past any comments, headers and blank lines.

    Fields are separated by white space, commas or semicolons. `meaning` describes a row to the
    user, and `columns` lists the widths allowed.
    """
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    rows: list[list[float]] = []
    for number, line in enumerate(lines, start=1):
        fields = re.findall(r"""[^\s,;"']+""", _COMMENT.split(line)[0])
        if not fields or (not rows and _is_heading(fields)):
            continue
        try:
            row = [float(field) for field in fields]
        except ValueError:
            row = []
        if len(row) not in ([len(rows[0])] if rows else columns):
            raise InputError(
                f"{path}, line {number}: cannot read {line.strip()[:60]!r}; "
                f"give {meaning} on every line, with decimal points"
            )
        rows.append(row)
    if not rows:
        raise InputError(f"{path} holds no numbers; give {meaning} on every line")
    return np.array(rows)


def _is_heading(fields: list[str]) -> bool:
    """Whether a line is words. A row with one damaged field is not: it must be reported."""
    numbers = [bool(re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", field)) for field in fields]
    return not numbers[0] and 2 * sum(numbers) < len(fields)
