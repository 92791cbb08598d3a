"""A CSV file as a spreadsheet saves it: any of three delimiters, decimal commas, blank rows, a title on top."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

import pandas as pd

from pdetext_lib.errors import PdeTextError
from pdetext_lib.templates import column_key

Line = tuple[int, list[str]]  # its number in the file, and its cells

LARGEST_BYTES = 2**26
CAPTION_COLUMNS = ("caption", "captions", "description", "descriptions", "text", "sentence")
TEXT_COLUMNS = (*CAPTION_COLUMNS, "equation", "boundary", "file")
MISSING = {"", "na", "n/a", "nan", "#n/a"}
NO_DELIMITER = "\x1f"
NUMBER = re.compile(r"[+\-−]?(\d+[.,]?\d*|[.,]\d+)([eEdD][+\-−]?\d+)?")  # Fortran writes 1.0D-3
DRESSED_NUMBER = re.compile(
    r"[-+−($€£'\s]*\d[\d.,'’\s]*[-)%$€£\s]*"  # 1,234.5 or 5 % or (0.1)
    rf"|{NUMBER.pattern}(\s*/\s*{NUMBER.pattern}|\s+\S{{1,12}}|[°×x*]\S*[\dCF])"  # 1/200 or 0.5 m/s or 2×10^3
)
MAYBE_THOUSANDS = re.compile(r"[+\-−]?[1-9]\d{0,2}[.,]\d{3}")


def read_csv(path: Path) -> pd.DataFrame:
    """Column names come back as `column_key` spells them."""
    content = _read_text(path)
    try:
        delimiter, lines = _split(content)
    except csv.Error as error:
        raise PdeTextError(f"{path} is not valid CSV: {error}. Check its quotation marks.") from error
    start = _header_position(lines)
    if start is None or not any(map(str.isalpha, "".join(lines[start][1]))):
        raise PdeTextError(f"{path} has no header row that names every column. Add one, such as 'sample,caption'.")
    (_, header) = lines[start]
    body = lines[start + 1 :]
    for number, cells in body:
        if any(cells[len(header) :]):
            raise PdeTextError(
                f"{path}, line {number}: {len(cells)} cells under {len(header)} column names. "
                f"Put quotation marks around any cell that contains {delimiter!r}."
            )
    columns: dict[str, list[tuple[int, str]]] = {}
    for position, title in enumerate(header):
        column = [(number, cells[position] if position < len(cells) else "") for number, cells in body]
        if title or any(cell for _, cell in column):
            name = column_key(title) or "index"  # pandas writes its row numbers without a title
            if columns.setdefault(name, column) is not column:
                raise PdeTextError(f"{path} has two columns named {name!r}, ignoring case. Rename one.")
    numeric = [name for name, column in columns.items() if _is_numeric(path, name, column)]
    _check_decimal_marks(path, [entry for name in numeric for entry in columns[name]], delimiter)
    return pd.DataFrame(
        {name: [_number(c) if name in numeric else c or None for _, c in column] for name, column in columns.items()}
    )


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise PdeTextError(f"{path} is larger than 64 MiB, the limit for a CSV file. Pass a DataFrame instead.")
        content = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise PdeTextError(f"{path} cannot be read as a CSV file: {error.strerror}.") from error
    except UnicodeDecodeError:
        content = "\0"
    if "\0" in content:
        raise PdeTextError(f"{path} is not UTF-8 text. In the spreadsheet, save it as 'CSV UTF-8'.")
    return content


def _lines(content: str, delimiter: str, strict: bool) -> list[Line]:
    reader = csv.reader(io.StringIO(content), delimiter=delimiter, skipinitialspace=True, strict=strict)
    lines = ((reader.line_num, [cell.replace("\xa0", " ").strip() for cell in cells]) for cells in reader)
    return [(number, cells) for number, cells in lines if any(cells)]


def _split(content: str) -> tuple[str, list[Line]]:
    """The delimiter is the one that makes the most regular table. Captions and numbers may contain the others."""
    fits = []
    for delimiter in "\t;,":
        lines = _lines(content, delimiter, strict=False)
        start = _header_position(lines)
        if start is not None and len(lines[start][1]) > 1:
            widths = [len(cells) for _, cells in lines[start:]]
            fits.append(((len(set(widths)) == 1, widths.count(widths[0]), widths[0]), delimiter))
    delimiter = max(fits, key=lambda fit: fit[0])[1] if fits else NO_DELIMITER
    return delimiter, _lines(content, delimiter, strict=True)


def _header_position(lines: list[Line]) -> int | None:
    """The line that names a caption column, or else the first without numbers that spans the table."""
    named = [i for i, (_, cells) in enumerate(lines[:10]) if any(column_key(c) in CAPTION_COLUMNS for c in cells)]
    if named:
        return max(named, key=lambda i: (sum(map(bool, lines[i][1])), i))
    filled = Counter(position for _, cells in lines for position, cell in enumerate(cells) if cell)
    used = {position for position, count in filled.items() if 2 * count > len(lines)} or set(filled)
    before_numbers = None
    for index, (_, cells) in enumerate(lines):
        if any(NUMBER.fullmatch(cell) for cell in cells):
            return before_numbers
        titled = {position for position, cell in enumerate(cells) if cell}
        if len(used) == 1 and used <= titled:
            before_numbers = index  # in a single column, only its place tells the header from a title
        elif len(used) > 1 and used - {0} <= titled:
            return index
    return None if before_numbers is None else 0


def _is_numeric(path: Path, name: str, column: list[tuple[int, str]]) -> bool:
    cells = [(line, cell) for line, cell in column if cell.lower() not in MISSING]
    if name in TEXT_COLUMNS or not any(NUMBER.fullmatch(c) or DRESSED_NUMBER.fullmatch(c) for _, c in cells):
        return False
    for line, cell in cells:
        if not NUMBER.fullmatch(cell):
            raise PdeTextError(
                f"{path}, line {line}: {cell!r} in column {name!r} is not a plain number. "
                "Write numbers without units, fractions, percent signs or thousands separators."
            )
    return True


def _check_decimal_marks(path: Path, cells: list[tuple[int, str]], delimiter: str) -> None:
    """1,250 and 1.250 are decimals only if the rest of the table agrees."""
    clear = {mark for _, cell in cells for mark in ".," if mark in cell and not MAYBE_THOUSANDS.fullmatch(cell)}
    marks = clear or (set() if delimiter == ";" else {"."})
    for line, cell in cells:
        if MAYBE_THOUSANDS.fullmatch(cell) and marks != {cell[-4]}:
            raise PdeTextError(
                f"{path}, line {line}: {cell!r} is ambiguous. Write {cell[:-4]}{cell[-3:]} for the whole number, "
                f"or {cell}0 for the decimal."
            )


def _number(cell: str) -> float:
    return float(
        "nan" if cell.lower() in MISSING else cell.lower().replace("d", "e").replace(",", ".").replace("−", "-")
    )
