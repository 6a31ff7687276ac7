"""CSV, TSV and their kin: a header and rows, whose columns become vectors."""

from __future__ import annotations

import csv
import io
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gibbous.errors import GibbousError, GibbousWarning, Source, Span, printable
from gibbous.formats.cells import is_numeral, label_of, read_cells
from gibbous.formats.entries import Entry, Section

SAMPLED = 200  # rows, from which the separator and the header are found
GLANCED = 1 << 22  # characters, among which those rows are sought

_FENCE = re.compile(r"```\w*")
_TOTAL = re.compile(r"(?:grand |sub ?)?(?:totals?|sum|mean|average):?", re.I)
_DECIMAL_COMMA = re.compile(r"\s*[-+\u2212]?\d*+,\d++(?:[eE][-+]?\d++)?\s*")
_DECIMAL_POINT = re.compile(r"\s*[-+\u2212]?\d*+\.\d++(?:[eE][-+]?\d++)?\s*")
_MAYBE_THOUSANDS = re.compile(r"\s*[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}\s*")


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def blank(self) -> bool:
        return not "".join(self.cells).strip()

    @property
    def filled(self) -> set[int]:
        return {k for k, cell in enumerate(self.cells) if cell.strip()}

    @property
    def has_numbers(self) -> bool:
        return any(map(is_numeral, self.cells))


def read_table(source: Source, spaced: bool = False) -> Section:
    """`spaced` says whether spaces may be what separates the columns."""
    return _Table(source, spaced).section()


def _looks_grouped(cells: Sequence[str]) -> bool:
    """What writes 35 without decimals would not write 1.2 as 1.200."""
    text = "\n".join(cells)
    return bool(re.search(r"\.\d\d0\b", text) and re.search(r"(?m)^\s*-?[1-9]\d{0,2}\s*$", text))


class _Table:
    def __init__(self, source: Source, spaced: bool) -> None:
        self.source = source
        self.separator = max("\t;,|" + " " * spaced, key=self.regularity)
        if not self.regularity(self.separator):
            self.separator = ","
        rows = list(self.rows(self.separator, strict=True))
        filled = [row for row in rows if not row.blank]
        if not filled:
            raise GibbousError(f"{source.name} is empty")
        if len(filled[-1].cells) == 1 and _FENCE.fullmatch(filled[-1].cells[0]):
            rows = [row for row in rows if not (row.cells and _FENCE.fullmatch(row.cells[0]))]
            filled = [row for row in rows if not row.blank] or filled
        self.header = self.find_header(filled[:SAMPLED])
        self.names = [label_of(cell) for cell in self.header.cells]
        self.body = self.without_gaps([row for row in rows if row.line > self.header.line])
        self.check_widths()
        self.check_for_totals()

    def error(self, line: int, problem: str, fix: str = "") -> GibbousError:
        lines = io.StringIO(self.source.text)
        start = sum(map(len, itertools.islice(lines, line - 1)))
        return GibbousError(problem, Span(self.source, start, start + len(next(lines, ""))), fix)

    def rows(self, separator: str, strict: bool = False) -> Iterator[_Row]:
        """Unless `strict`, only the first rows, and as far as they can be read."""
        text = self.source.text if strict else self.source.text[:GLANCED]
        # Spaces at the end of a line would follow a closing quote, or make a column.
        lines = (line.rstrip(" \n") + "\n" for line in io.StringIO(text))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        line = 1
        try:
            for cells in reader:
                if strict and cells and self.swallows_rows(cells):
                    raise csv.Error
                yield _Row(line, cells)
                line = reader.line_num + 1
        except csv.Error:
            if strict:
                raise self.error(line, "a quotation mark here is never closed") from None

    def swallows_rows(self, cells: list[str]) -> bool:
        """A cell may hold line breaks, but one that ends with one ran on to the end of the file."""
        return cells[-1].endswith("\n") and not self.source.text.rstrip().endswith('\n"')

    def regularity(self, separator: str) -> float:
        """The share of the rows that a separator cuts into the same number of cells."""
        sample = itertools.islice(self.rows(separator), SAMPLED)
        widths = Counter(len(row.cells) for row in sample if not row.blank)
        most = max((count for width, count in widths.items() if width > 1), default=0)
        if not most or (most == 1 and widths[1] > 2):
            return 0.0
        # Spaces also come after commas and within labels, so they are the last resort.
        return most / widths.total() / (3 if separator == " " else 1)

    def find_header(self, rows: Sequence[_Row]) -> _Row:
        """The first row that spans the table. Titles and notes may stand above it."""
        width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
        used = {k for row in rows for k in row.filled if k < width}
        if len(used) == 1 and len(rows) > 2 and rows[1].line > rows[0].line + 1:
            # Over one column of numbers, a title differs from the header by the gap below it.
            rows = rows[1:] if rows[2].has_numbers and not rows[1].has_numbers else rows
        above = None
        for k, row in enumerate(rows):
            below = rows[k + 1 : k + 3]
            if re.match(r"#(?!$)|sep=", row.cells[0]) and len(row.filled) < max(len(used), 2):
                continue
            if width - 1 in used and self.has_row_names(row, rows[k + 1 :], width):
                return _Row(row.line, ["", *row.cells])
            unnamed = used - row.filled - {0}  # the first column may number the rows
            groups = unnamed and [other.has_numbers for other in below] == [False, True]
            if 2 * len(unnamed) < len(used) and len(row.cells) > max(used) and not groups:
                break
            above = row
        if above and row.has_numbers and above.line == row.line - 1:
            return above  # too short for its rows, as the check of widths will say
        if all(is_numeral(cell) or cell.strip() in ("", "NA") for cell in row.cells):
            fix = "Put a row of names above the columns."
            raise self.error(row.line, "the table starts with numbers, not with a header", fix)
        return row

    def has_row_names(self, header: _Row, below: Sequence[_Row], width: int) -> bool:
        """R's write.table() starts each row with a quoted name of its own, under no heading."""
        if len(header.cells) != width - 1 or len({row.cells[0] for row in below}) < len(below):
            return False
        lines = itertools.islice(io.StringIO(self.source.text[:GLANCED]), header.line - 1, None)
        return [line[0] for line in itertools.islice(lines, 2)] == ['"', '"']

    def without_gaps(self, rows: list[_Row]) -> list[_Row]:
        single = len(self.names) == 1
        # In a single column, pandas writes a missing value as "".
        gaps = {row.line for row in rows if row.blank and not (single and row.cells)}
        kept = [row for row in rows if row.line not in gaps]
        if not kept:
            raise self.error(self.header.line, "the table has a header, but no rows")
        first = self.header.line if single else kept[0].line
        inner = (row for row in rows if row.line in gaps and first < row.line < kept[-1].line)
        if doubtful := next((row for row in inner if single or len(row.cells) > 1), None):
            fix = "If its values are missing, write NA. If not, delete it."
            if single:
                raise self.error(doubtful.line, "this empty line could be a missing value", fix)
            message = f"{self.source.name}, line {doubtful.line}: an empty row is left out. {fix}"
            warnings.warn(printable(message), GibbousWarning, stacklevel=2)
        return kept

    def check_widths(self) -> None:
        padded = len(self.names)
        while len(self.names) > 1 and not self.names[-1]:
            self.names.pop()
        width = len(self.names)
        for line, cells in self.body:
            beyond = len(cells) > padded and "".join(cells[width:]).strip()
            if len(cells) < width or beyond:
                raise self.error(
                    line,
                    f"this row has {len(cells)} cells, but the header on line "
                    f"{self.header.line} has {width}",
                    "A cell that holds the separator, as 1,5 or 1,234 may, needs quotation marks."
                    if beyond
                    else "Write NA for a missing value, and delete notes from among the rows.",
                )

    def check_for_totals(self) -> None:
        *others, last = self.body
        column, cell = next(((k, c) for k, c in enumerate(last.cells) if c.strip()), (0, ""))
        if not others or column >= len(self.names) or not _TOTAL.fullmatch(cell.strip()):
            return
        if not any(_TOTAL.fullmatch(row.cells[column].strip()) for row in others):
            fix = "Delete it or, if it is an observation, give it another label."
            raise self.error(last.line, f"this row looks like a {cell.strip().lower()}", fix)

    def section(self) -> Section:
        columns = [[row.cells[k] for row in self.body] for k in range(len(self.names))]
        marks = self.decimal_marks(columns)
        section = Section(is_table=True)
        for name, cells in zip(self.names, columns, strict=True):
            if name:
                section.add(name, self.column(name, cells, marks), f"{self.source.name} gives")
        return section

    def decimal_marks(self, columns: list[list[str]]) -> set[str]:
        """Those that some number shows beyond doubt, as 0,25 does and 1,250 does not."""
        marks = set()
        for mark, pattern in ((",", _DECIMAL_COMMA), (".", _DECIMAL_POINT)):
            cells = (cell for cells in columns if mark in "".join(cells) for cell in cells)
            if any(pattern.fullmatch(c) and not _MAYBE_THOUSANDS.fullmatch(c) for c in cells):
                marks.add(mark)
        return marks

    def column(self, name: str, cells: list[str], marks: set[str]) -> Entry:
        def complain(position: int, problem: str, fix: str) -> GibbousError:
            return self.error(self.body[position].line, problem, fix)

        # Semicolons go with decimal commas, and so with points between the thousands.
        if "." not in marks and (marks or self.separator == ";" or _looks_grouped(cells)):
            grouped = (k for k, c in enumerate(cells) if "." in c and _MAYBE_THOUSANDS.fullmatch(c))
            if (k := next(grouped, None)) is not None:
                return complain(
                    k,
                    f"{name} has {cells[k].strip()!r}, whose point could group thousands",
                    "Write 1234 for thousands, or 1.2340 for a decimal.",
                )
        if marks == {","}:
            pointed = [c.replace(",", ".") if _DECIMAL_COMMA.fullmatch(c) else c for c in cells]
            return read_cells(name, pointed, complain)
        return read_cells(name, cells, complain)
