"""Excel workbooks and Parquet, both streamed. Their libraries load only when such a file is read."""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

lazy import openpyxl
lazy import pyarrow.parquet
lazy from openpyxl.cell.cell import ERROR_CODES
lazy from openpyxl.utils.escape import unescape

from stylescope.errors import StylescopeError, require_extra
from stylescope.inputs.columns import Columns
from stylescope.inputs.fields import Fields
from stylescope.inputs.headers import MAX_TITLE_ROWS, Record, find_header, no_header, records, width

MAX_WORKBOOK = 500_000_000  # bytes unpacked; its texts are all held in memory
_PARQUET_BATCH = 256  # rows


def read_workbook(file: IO[bytes], name: str, columns: Columns) -> Iterator[Record]:
    """The one visible sheet that has the columns."""
    try:
        if sum(part.file_size for part in ZipFile(file).infolist()) > MAX_WORKBOOK:
            raise StylescopeError(f"{name} is over the limit of {MAX_WORKBOOK // 10**6} MB unpacked; save it as CSV")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        heads = [
            [["" if cell is None else str(cell) for cell in row] for row in islice(_rows(sheet), MAX_TITLE_ROWS + 1)]
            for sheet in sheets
        ]
        tables = [
            (sheet, head[index], index)
            for sheet, head in zip(sheets, heads, strict=True)
            if (index := find_header(head, columns)) is not None
        ]
        if len(tables) > 1:
            titles = " and ".join(repr(sheet.title) for sheet, _, _ in tables[:2])
            raise StylescopeError(f"{name}: the sheets {titles} could both be meant; hide one, or save one as CSV")
        if not tables and (filled := [head for head in heads if any(map(width, head))]):
            raise no_header(filled[0], columns, name)
        for sheet, names, index in tables:
            yield from records(islice(_rows(sheet), index + 1, None), names, index + 2)
    except StylescopeError:
        raise
    except BadZipFile, KeyError, ParseError, ValueError, TypeError, OSError:
        raise StylescopeError(f"{name} is damaged, locked or not a workbook; save it again as .xlsx or CSV") from None


def read_parquet(file: IO[bytes], name: str, columns: Columns) -> Iterator[Record]:
    require_extra("parquet", "pyarrow")
    try:
        table = pyarrow.parquet.ParquetFile(file)
        names = table.schema_arrow.names
        if columns.lacking(names):
            raise StylescopeError(f"{name}: {columns.refusal(names)}")
        batches = table.iter_batches(_PARQUET_BATCH, columns=list(filter(columns.may_read, names)), use_threads=False)
        for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            yield f"row {number}", Fields.of(row)
    except pyarrow.ArrowException, OSError:
        raise StylescopeError(f"{name} is damaged or not a Parquet file; save or download it again") from None


def _rows(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # some programs state them wrongly, which would cut rows off
    for row in sheet.iter_rows(values_only=True):
        cells = [None if cell in ERROR_CODES else cell for cell in row]  # such as #NAME?, for a text that starts with -
        yield [unescape(cell).replace("\r\n", "\n") if isinstance(cell, str) else cell for cell in cells]
