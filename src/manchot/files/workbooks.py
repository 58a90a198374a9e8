"""Excel workbooks (xlsx)."""

import io
import re
import zipfile
import zlib
from functools import partial

import fastexcel
import polars as pl

from manchot.files import layout, limits
from manchot.validation import InputError

LAST_CELL = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
PLACEHOLDER = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>]*><f[^>]*>[^<]*</f><v>0</v>')
_BOOK = "xl/workbook.xml"
LIKE_THOUSANDS = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"
UNREADABLE = (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


def read_workbook(name: str, content: bytes, wanted: layout.Wanted) -> layout.Cells:
    try:
        _check_size(name, content)
        workbook = fastexcel.read_excel(content)
        sheet, text, header_index = _find_sheet(name, workbook, wanted)
        positions = wanted.positions(name, text.row(header_index))
        body = text.slice(header_index + 1)
        needed = [body.to_series(place) for place in set(positions.values())]
        _refuse_placeholders(name, content, workbook, sheet, text, positions)
        restored = _restore_numbers(workbook, sheet, header_index + 1, needed)
    except UNREADABLE:
        raise InputError(f"{name} is damaged, or is not an xlsx workbook; save it again") from None
    return layout.cells_under_header(
        name,
        body.with_columns(restored),
        positions,
        header_number=header_index + 1,
        coded=wanted.coded,
        filled=layout.filled_rows(body),
    )


def _restore_numbers(
    workbook: fastexcel.ExcelReader, sheet: str, skip_rows: int, columns: list[pl.Series]
) -> list[pl.Series]:
    """Loaded as text, number cells are rounded; loaded by type, labels such as NA go missing."""
    texts = {column.name: column for column in columns if column.str.contains("[0-9]").any()}
    if not texts:
        return []
    load = partial(
        workbook.load_sheet,
        sheet,
        header_row=None,
        skip_rows=skip_rows,
        schema_sample_rows=None,
        use_columns=lambda column: column.name in texts,
    )
    restored = []
    for typed in load().to_polars():
        text = texts[typed.name]
        if typed.dtype.is_numeric() and typed.null_count() == text.null_count():
            restored.append(typed)
        elif text.str.contains(LIKE_THOUSANDS).any() and not text.str.contains(r"\p{L}").any():
            # Among numbers typed as text, a number cell's 1.234 must not pass for thousands, so
            # it gets a fourth decimal. Only number cells survive being loaded as booleans.
            is_text = load(dtypes="boolean").to_polars()[typed.name].is_null()
            restored.append(text.zip_with(is_text, text.str.replace(LIKE_THOUSANDS, "${0}0")))
    return restored


def _check_size(name: str, content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.check_bytes(name, sum(part.file_size for part in archive.infolist()))
        for part in archive.infolist():
            # A sheet is loaded as a full rectangle, so one far-off cell can cost gigabytes.
            with archive.open(part) as stream:
                corner = LAST_CELL.search(stream.read(4096))
            if corner:
                limits.check_cells(name, int(corner[2]), _column_number(corner[1]))


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1]))


def _refuse_placeholders(
    name: str,
    content: bytes,
    workbook: fastexcel.ExcelReader,
    sheet: str,
    text: pl.DataFrame,
    positions: dict[str, int],
) -> None:
    """A program that writes a formula cannot calculate it. It stores 0, for Excel to replace."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = archive.namelist()
        if _BOOK not in parts or b'fullCalcOnLoad="1"' not in archive.read(_BOOK):
            return
        sheets = (archive.read(part) for part in parts if part.startswith("xl/worksheets/"))
        cells = [cell for xml in sheets if b"</f>" in xml for cell in PLACEHOLDER.findall(xml)]
    if not cells:
        return
    first = workbook.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
    offset = first.selected_columns[0].absolute_index + 1
    wanted = {place + offset: (column, place) for column, place in positions.items()}
    for letters, row in cells:
        column, place = wanted.get(_column_number(letters), (None, 0))
        if column and int(row) <= text.height and text[int(row) - 1, place] == "0":
            raise InputError(
                f"{name}, row {int(row)}, column {column!r}: the formula was never calculated;"
                " open the workbook in a spreadsheet, recalculate and save it"
            )


def _find_sheet(
    name: str, workbook: fastexcel.ExcelReader, wanted: layout.Wanted
) -> tuple[str, pl.DataFrame, int]:
    """The visible sheet that has the wanted columns: its name, its text and its header's index."""
    sheets, headers = {}, {}
    for title in workbook.sheet_names:
        sheet = workbook.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
        if sheet.visible == "visible" and sheet.width:
            text = sheet.to_polars()
            head = text.head(layout.MOST_ROWS_TO_HEADER).rows()
            headers[title] = max(head, key=wanted.likeness)
            sheets[title] = title, text, head.index(headers[title])
    if not sheets:
        raise InputError(f"{name} is empty")
    fitting = [title for title, header in headers.items() if wanted.all_in(header)]
    if len(fitting) > 1:
        raise InputError(
            f"{name}: sheets {fitting[0]!r} and {fitting[1]!r} both have the columns; "
            "hide all such sheets but one"
        )
    return sheets[max(fitting or headers, key=lambda title: wanted.likeness(headers[title]))]
