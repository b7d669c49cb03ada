"""A pandas Period is read as the moment at which it starts. Parquet holds only its ordinal, counted from 1970."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from dnn.data.arrow import Arrow, from_numpy, to_mask, to_numpy
from dnn.data.dates import MONTHS
from dnn.errors import InvalidInput, quoted

FREQUENCY = re.compile(r"[0-9]*([A-Za-z]+)(?:-([A-Z]{3}))?")
MONTHS_IN = {"M": 1, "Q": 3, "Y": 12, "A": 12}
UNITS = {"D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s", "ms": "ms", "us": "us", "ns": "ns"}
WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]  # on which a week ends


def period_starts(column: Any, frequency: str, name: str) -> Arrow:
    stored = pa.concat_arrays([getattr(chunk, "storage", chunk) for chunk in column.chunks])
    is_missing = to_mask(stored.is_null())
    ordinals = np.where(is_missing, 0, to_numpy(stored, np.int64))
    unit, end = match.groups() if (match := FREQUENCY.fullmatch(frequency)) else ("", "")
    if unit in MONTHS_IN:  # a financial year is called after the year in which it ends
        last_month = [month[:3].upper() for month in MONTHS].index(end or "DEC") + 1
        starts = (ordinals * MONTHS_IN[unit] + last_month - 12).astype("datetime64[M]")
    elif unit == "W":  # the ordinal 1 starts from 29 December 1969 to 4 January 1970
        starts = (7 * (ordinals - 1) - 3 + WEEKDAYS.index(end or "SUN")).astype("datetime64[D]")
    elif unit in UNITS:
        starts = ordinals.astype(f"datetime64[{UNITS[unit]}]")
    else:
        raise InvalidInput(f"{quoted(name)} holds periods of {quoted(frequency)}: save it after `.dt.to_timestamp()`")
    return from_numpy(starts.astype("datetime64[us]").view(np.int64), is_missing).cast(pa.timestamp("us"))
