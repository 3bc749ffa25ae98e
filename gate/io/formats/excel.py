"""Read Excel and OpenDocument workbooks, through the optional dependency fastexcel."""

from gate.dataframe.conversion import Row, get_row_width
from gate.dataframe.operations import Table
from gate.errors import GateError
from gate.io.formats.sheet import read_sheet
from gate.io.input_spec import InputSpec
from gate.io.matrix.model import RawMatrix
from gate.source import Source
from gate.text import format_list


def read_workbook(source: Source, input_spec: InputSpec) -> Table | RawMatrix:
    """Read the one sheet of the workbook `source` that holds data.

    Hidden and empty sheets are skipped. If several remain, exactly one must be a matrix, or a
    table with the columns that `input_spec` requires.

    Raises:
        GateError: If fastexcel is not installed, the workbook is damaged or empty, the sheet is
            ambiguous, or any visible sheet is invalid.
    """
    sheets = {
        sheet_name: rows
        for sheet_name, rows in _load_visible_sheets(source).items()
        if any(map(get_row_width, rows))
    }
    if len(sheets) <= 1:
        return read_sheet(source.name, next(iter(sheets.values()), []), input_spec)

    data_sheets = {}
    for sheet_name, rows in sheets.items():
        # Errors propagate, so that invalid data is rejected and not skipped as a sheet of notes.
        contents = read_sheet(source.name, rows, input_spec)
        if isinstance(contents, RawMatrix) or input_spec.is_table_header(contents.header):
            data_sheets[sheet_name] = contents
    if len(data_sheets) != 1:
        message = f"cannot tell which sheet to read: {format_list(data_sheets or sheets)}"
        raise GateError(message, source.name, "save the one that is meant as a file of its own")
    (contents,) = data_sheets.values()
    return contents


def _load_visible_sheets(source: Source) -> dict[str, list[Row]]:
    """Return the rows of text cells of each visible sheet in `source`, by sheet name."""
    try:
        import fastexcel  # A lazy import is not allowed in a `try` block.
    except ImportError:
        hint = "install the `xlsx` extra, or save the sheet as CSV"
        raise GateError("reading an Excel workbook needs fastexcel", source.name, hint) from None
    try:
        workbook = fastexcel.read_excel(source.read_bytes())
        sheets = [
            workbook.load_sheet(sheet_name, header_row=None, skip_rows=0, dtypes="string")
            for sheet_name in workbook.sheet_names
        ]
        return {
            sheet.name: sheet.to_polars().fill_null("").rows()
            for sheet in sheets
            if sheet.visible == "visible"
        }
    except fastexcel.FastExcelError as error:
        message = f"cannot read it as an Excel workbook: {str(error).splitlines()[0]}"
        raise GateError(message, source.name, "is it damaged?") from None
