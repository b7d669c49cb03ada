"""Answers as an Excel workbook. Text stays text, and is never a formula.

openpyxl is far slower, and keeps the rows in a named file, which a killed process would leave behind.
"""

import re
import shutil
import tempfile
import weakref
import zipfile
from html import escape
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dnn._system.arrays import Array
from dnn.answers.kept import Kept
from dnn.answers.tables import answer_columns
from dnn.data.arrow import Arrow, buffers, from_numpy, strings
from dnn.data.dates import date_text
from dnn.data.table import BOOLEAN, DATE, TEXT, Column
from dnn.errors import LimitExceeded
from dnn.prediction import Prediction

MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT, MOST_BYTES = 2**20, 2**14, 2**15 - 1, 2**30
MOST_DIGITS = 15  # that a spreadsheet keeps of a number
SERIAL_OF_1970, FIRST_SERIAL = 25569, 61  # in days. Excel's calendar is wrong before March 1900.
NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
EMPTY = "<c/>"

SCHEMAS, MEDIA = "http://schemas.openxmlformats.org", "application/vnd.openxmlformats-"
MAIN, RELATIONS = f"{SCHEMAS}/spreadsheetml/2006/main", f"{SCHEMAS}/officeDocument/2006/relationships"
SHEET = "xl/worksheets/sheet1.xml"
OTHER_PARTS = {
    "[Content_Types].xml": (
        f'<Types xmlns="{SCHEMAS}/package/2006/content-types">'
        f'<Default Extension="rels" ContentType="{MEDIA}package.relationships+xml"/>'
        f'<Override PartName="/xl/workbook.xml" ContentType="{MEDIA}officedocument.spreadsheetml.sheet.main+xml"/>'
        f'<Override PartName="/xl/styles.xml" ContentType="{MEDIA}officedocument.spreadsheetml.styles+xml"/>'
        f'<Override PartName="/{SHEET}" ContentType="{MEDIA}officedocument.spreadsheetml.worksheet+xml"/></Types>'
    ),
    "_rels/.rels": (
        f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">'
        f'<Relationship Id="rId1" Type="{RELATIONS}/officeDocument" Target="xl/workbook.xml"/></Relationships>'
    ),
    "xl/_rels/workbook.xml.rels": (
        f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">'
        f'<Relationship Id="rId1" Type="{RELATIONS}/worksheet" Target="worksheets/sheet1.xml"/>'
        f'<Relationship Id="rId2" Type="{RELATIONS}/styles" Target="styles.xml"/></Relationships>'
    ),
    "xl/workbook.xml": (
        f'<workbook xmlns="{MAIN}" xmlns:r="{RELATIONS}">'
        '<sheets><sheet name="predictions" sheetId="1" r:id="rId1"/></sheets></workbook>'
    ),
    # The style 1 is a date, and 2 a date with a time.
    "xl/styles.xml": (
        f'<styleSheet xmlns="{MAIN}"><fonts><font><sz val="11"/><name val="Calibri"/></font></fonts>'
        '<fills><fill><patternFill patternType="none"/></fill></fills><borders><border/></borders>'
        '<cellStyleXfs><xf/></cellStyleXfs><cellXfs><xf numFmtId="0" xfId="0"/>'
        '<xf numFmtId="14" xfId="0" applyNumberFormat="1"/><xf numFmtId="22" xfId="0" applyNumberFormat="1"/></cellXfs>'
        '<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
    ),
}


class WorkbookWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.rows = file, 0
        self.sheet = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.sheet.close)

    def write(self, prediction: Prediction, kept: Kept) -> None:
        answers = answer_columns(prediction, keeps_label_type=True)
        table = {**kept.beside(answers), **answers}
        if not self.sheet.tell():
            header = "".join(map(_text_cell, table))
            self.sheet.write(f'<worksheet xmlns="{MAIN}"><sheetData><row>{header}</row>'.encode())
        if len(prediction):
            self.sheet.write(buffers(_wrapped("<row>", list(map(_cells, table.values())), "</row>"))[0].data)
        self.rows += len(prediction)
        if self.rows >= MOST_ROWS or len(table) > MOST_COLUMNS or self.sheet.tell() > MOST_BYTES:
            raise LimitExceeded(
                f"a sheet holds {MOST_ROWS:,} rows, {MOST_COLUMNS:,} columns and 1 GiB: write CSV or Parquet"
            )

    def close(self) -> None:
        self.sheet.write(b"</sheetData></worksheet>")
        self.sheet.seek(0)
        with zipfile.ZipFile(self.file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, xml in OTHER_PARTS.items():
                archive.writestr(name, xml)
            with archive.open(SHEET, "w") as part:
                shutil.copyfileobj(self.sheet, part)


def _cells(column: Column | Array) -> Arrow:
    if not isinstance(column, Column):
        return _number_cells(column, '<c t="b">' if column.dtype == bool else "<c>")
    values = column.values
    if column.type is DATE:
        serials = values.astype(np.float64) / 86400 + SERIAL_OF_1970
        if (serials < FIRST_SERIAL).any():
            return strings([EMPTY if np.isnan(value) else _text_cell(date_text(value)) for value in values])
        return _number_cells(serials, '<c s="2">' if np.nan_to_num(serials % 1).any() else '<c s="1">')
    if column.type is TEXT or (values.dtype.kind in "iu" and (np.abs(values) >= 10**MOST_DIGITS).any()):
        column = column.as_text()
        return strings([EMPTY, *map(_text_cell, column.levels)]).take(from_numpy(column.values + 1))
    return _number_cells(values, '<c t="b">' if column.type is BOOLEAN else "<c>")


def _number_cells(values: Array, opening: str) -> Arrow:
    values = values.view(np.uint8) if values.dtype == bool else values
    digits = from_numpy(values, ~np.isfinite(values)).cast(pa.large_string())
    return pc.coalesce(_wrapped(f"{opening}<v>", [digits], "</v></c>"), strings([EMPTY])[0])


def _text_cell(text: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise LimitExceeded(f"a workbook's cell holds {LONGEST_TEXT:,} characters: write CSV or Parquet in its place")
    escaped = NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", escape(text, quote=False))
    return f'<c t="inlineStr"><is><t xml:space="preserve">{escaped}</t></is></c>'


def _wrapped(before: str, parts: list[Arrow], after: str) -> Arrow:
    first, last, nothing = strings([before, after, ""])
    return pc.binary_join_element_wise(first, *parts, last, nothing)
