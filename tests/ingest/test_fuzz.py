"""Damaged files of every format are read or refused, at upload and at prediction: nothing else.

FUZZ_SECONDS sets how long each format is tried, and FUZZ_SEED where to start. By default it is a
fixed, short run. A failure names the seed that repeats it.
"""

import gzip
import json
import os
import re
import time
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import count
from random import Random

import numpy as np
import pytest

from app.encoding import Encoder
from app.errors import Refusal
from app.ingest import ReadLimits, ReadOptions
from tests.encoding.encoding import encoded
from tests.ingest.reading import as_csv, upload
from tests.ingest.writing import ods, parquet, unzipped, workbook, xls, zipped

SECONDS = float(os.environ.get("FUZZ_SECONDS", 0))
FIRST_SEED = int(os.environ.get("FUZZ_SEED", 0))
LIMITS = ReadLimits(max_bytes=1 << 24, max_columns=100)

NAMES = ["x", "c", "day", "y"]
ROWS = [[i * 1.25, f"é {i % 3}", date(2024, 1, 13 + i), "ab"[i % 2]] for i in range(6)]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
COLUMNS = dict(zip(NAMES, zip(*ROWS, strict=True), strict=True))
ODD_COLUMNS = {
    "at": [datetime(2024, 1, 1, tzinfo=UTC)] * 6,
    "price": [Decimal(7)] * 6,
    "nested": [{"a": [1]}] * 6,
    "bytes": [b"x"] * 6,
}
CSV = as_csv([NAMES, *ROWS])
ARFF = (
    "@relation r\n@attribute x real\n@attribute c string\n@attribute day date\n@attribute y {a,b}"
)


def dumps(value):
    return json.dumps(value, default=str)


FILES = {
    "csv": [
        CSV,
        as_csv([["Title"], NAMES, ["kg", "", "", ""], *ROWS, ["Total"]], delimiter=";"),
        as_csv([NAMES, *ROWS * 150], quoting=2),
        CSV.replace(",", "   ").encode("utf-16"),
    ],
    "json": [
        dumps(RECORDS),
        "\n".join(map(dumps, RECORDS)),
        dumps({name: dict(enumerate(cells)) for name, cells in COLUMNS.items()}),
    ],
    "request": [dumps({"rows": RECORDS}), dumps({"columns": NAMES, "data": ROWS})],
    "parquet": [
        parquet(COLUMNS | ODD_COLUMNS, compression="none"),
        parquet(COLUMNS, row_group_size=2),
        parquet(COLUMNS, use_dictionary=False, column_encoding={"c": "DELTA_BYTE_ARRAY"}),
    ],
    "arff": [f"{ARFF}\n@data\n1.5,'é 1',2024-01-13,a\n{{0 2, 1 b, 2 ?}}\n"],
    "gzip": [gzip.compress(CSV.encode(), mtime=0)],
    "zip": [zipped({"t.csv": CSV})],
    "xlsx": [workbook({"A": "0%"}, Data=[NAMES, *ROWS]), workbook(Data=[NAMES, *ROWS])],
    "xls": [xls([NAMES, *ROWS])],
    "ods": [ods([NAMES, *ROWS])],
}
WORKBOOKS = ("xlsx", "xls", "ods")
SCRAPS = [
    *"\"',;\t\n\r\0[]{}:%-.<>\\",
    *("NA", "NaN", "null", "true", "1e999", "-0", "9" * 30, "9" * 5000, "1,234", "1.10", "\\ud800"),
    *("23/12/31", "0000-01-01", "9999-12-31T23:59-23:00", "1704067200000", "-1e15", "\ufeff"),
]
OPTIONS = [
    *[{}] * 8,
    *(
        {"type": [f"{name}:{kind}"]}
        for name in NAMES[:3]
        for kind in ("numeric", "datetime", "text")
    ),
    *({"header": False}, {"ragged": "skip"}, {"ragged": "pad"}, {"decimal": ","}),
    *({"missing": ["0", "inf"]}, {"date_format": "%Y%m%d"}, {"skip_rows": 1}),
]


def damaged(content: bytes, random: Random) -> bytes:
    for _ in range(random.choice([1, 1, 2, 5])):
        start = random.randrange(len(content) + 1)
        stop, scrap = start + random.choice([0, 1, 4, 30]), random.choice(SCRAPS).encode()
        words = list(re.finditer(rb"[\w.-]+", content[:20_000]))
        match random.randrange(5):
            case 0:
                scrap = random.randbytes(stop - start)
            case 1:
                scrap = random.choice([b"\0", b"\xff", b"\x7f"]) * (stop - start)
            case 2:
                scrap = content[start:stop] * random.choice([0, 2])
            case 3 if words:
                start, stop = random.choice(words).span()
        content = content[:start] + scrap + content[stop:]
    return content


def sample(kind: str, random: Random) -> bytes:
    content = random.choice(FILES[kind])
    content = content.encode() if isinstance(content, str) else content
    if kind not in ("xlsx", "ods") or random.random() < 0.2:
        return damaged(content, random)
    # A zip's checksums would stop nearly all damage before it reached the workbook's reader.
    parts = unzipped(content)
    name = random.choice([n for n in parts if re.search("sheet|content|styles|workbook|Str", n)])
    return zipped(parts | {name: damaged(parts[name], random)})


@pytest.fixture(scope="module")
def encoder():
    return Encoder(encoded(CSV, features=NAMES[:3], test_fraction=0, time=False).schema, 10_000)


def try_file(content, options, encoder, is_request):
    with suppress(Refusal):
        read = upload(content, LIMITS, **options)
        assert len(json.loads(json.dumps(read.rows, allow_nan=False))) == read.profile.n_rows
        read.profile.model_dump_json()
    with suppress(Refusal):
        if is_request:
            inputs = encoder.from_json(content, ["y"])
        else:
            inputs = encoder.from_file(content, ReadOptions(**options), LIMITS, keep=["y"])
        assert not np.isinf(inputs.table.values).any()
        assert len(inputs.kept["y"]) == len(inputs.table) > 0


@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_is_read_or_refused(kind, encoder):
    deadline, least = time.monotonic() + SECONDS, 3 if kind in WORKBOOKS else 25
    for seed in count(FIRST_SEED):
        if seed >= FIRST_SEED + least and time.monotonic() > deadline:
            break
        random = Random(f"{kind} {seed}")
        try:
            try_file(sample(kind, random), random.choice(OPTIONS), encoder, kind == "request")
        except Exception as error:
            error.add_note(f"FUZZ_SEED={seed} repeats this.")
            raise
    print(f"{kind}: {seed - FIRST_SEED:,} files")


@pytest.mark.parametrize("rows_before", [0, 6200])
def test_an_integer_that_python_refuses_does_not_reach_the_parser(rows_before):
    """After 6,200 rows, it lies across the end of the parser's first piece."""
    content = b"[" + b'{"x": 1}, ' * rows_before + b'{"x": ' + b"9" * 5000 + b"}]"
    with pytest.raises(Refusal, match="4,300 digits"):
        upload(content)
