"""One table, in each form that people save it in."""

import csv
import gzip
import io
import json
from datetime import date

import numpy as np
import pandas as pd
import polars as pl

NAMES = ["town", "income", "rooms", "owner", "since", "churned"]
ROWS = [
    [
        ["Köln", "São Paulo", "Zürich, ZH"][i % 3],
        1234.5 + 777.25 * i,
        None if i == 4 else i % 5,
        i % 2 == 0,
        date(2024, i % 12 + 1, i + 1),
        "ab"[i % 2],
    ]
    for i in range(24)
]


def text(separator=",", number=str, day=str, names=NAMES, end="\n", pad="", trail=()):
    def cell(value):
        written = {float: number, date: day, bool: lambda v: "yes" if v else "no"}.get(type(value), str)(value)
        return "" if value is None else f"{written}{pad}"

    buffer = io.StringIO()
    rows = [names] * bool(names) + [list(map(cell, row)) for row in ROWS]
    csv.writer(buffer, delimiter=separator, lineterminator=end).writerows([*row, *trail] for row in rows)
    return buffer.getvalue()


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


FRAME = pd.DataFrame(ROWS, columns=NAMES)
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
FORMS = {
    "clean": text(),
    "semicolons and decimal commas": text(";", german),
    "quoted decimal commas": text(",", german),
    "thousands": text(number="{:,}".format),
    "spaced thousands": text(";", lambda value: german(value).replace(".", "\u202f")),
    "currency": text(number="${:,.2f}".format),
    "tabs": text("\t"),
    "pipes": text("|"),
    "excel's hint": "sep=;\n" + text(";"),
    "bom": text().encode("utf-8-sig"),
    "utf-16": text("\t", end="\r\n").encode("utf-16"),
    "windows-1252": text().encode("cp1252"),
    "returns": text(end="\r"),
    "no last newline": text().rstrip(),
    "titles": "Customers, by town\nExported 2025\n\n" + text(),
    "full titles": "Report,,,,,\nFrom,2025-01-01,To,2025-03-31,By,me\n" + text(),
    "a total": text() + "Total,244149,,,,b\n",
    "two files joined": text().replace("\nKöln", "\n" + ",".join(NAMES) + "\nKöln", 2),
    "padded title": "Customers,,,,,\n,,,,,\n" + text(),
    "empty rows": text().replace("\n", "\n\n  \n,,,,,\n", 3),
    "trailing separator": text(trail=[""]),
    "spaces": text(pad="  ").replace(",", ", ").replace("h,  Z", "h, Z"),
    "header case": text(names=[name.upper() for name in NAMES]),
    "day first": text(day="{:%d/%m/%Y}".format),
    "month first": text(day="{:%m/%d/%y}".format),
    "month names": text(day="{:%b %d, %Y}".format),
    "json lines with returns": "".join(json.dumps(row, default=str) + "\r" for row in RECORDS),
    "gzip": gzip.compress(text().encode()),
    "exported index": FRAME.to_csv(),
    "json records": json.dumps(RECORDS, default=str, indent=1),
    "json columns": json.dumps({name: [row[name] for row in RECORDS] for name in NAMES}, default=str),
    "json lines": "".join(json.dumps(row, default=str) + "\n" for row in RECORDS),
    "json from pandas": FRAME.astype({"since": str}).to_json(),
    "xlsx": saved(lambda file: FRAME.to_excel(file, index=False, startrow=2, startcol=1)),
    "parquet": saved(FRAME.to_parquet),
    "npz": saved(
        lambda file: np.savez(file, **{n: FRAME[n].to_numpy(t) for n, t in zip(NAMES, "Udd?UU", strict=True)})
    ),
    "pandas": FRAME,
    "pandas, nullable": FRAME.assign(since=pd.to_datetime(FRAME.since)).convert_dtypes().astype({"town": "category"}),
    "polars": pl.DataFrame(RECORDS),
    "records": RECORDS,
    "records of text": list(csv.DictReader(io.StringIO(text()))),
    "columns": FRAME.to_dict("list"),
    "columns by index": FRAME.to_dict(),
}
