"""A long JSON request is decoded in pieces, and must come out as Python's own decoder has it."""

import json
import tracemalloc
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.encoding import json_pieces
from app.encoding.json_request import parse_request
from app.errors import Invalid, TooLarge

# Text and nested lists that look like the place between two rows.
cells = st.sampled_from([1.5, None, "a", "],[", '"}, {"', "]}", [[1], [2]], {"rows": [{}, {}]}])
tables = st.lists(st.lists(cells, min_size=2, max_size=2), min_size=1, max_size=30)


def parsed(body, piece_bytes):
    with patch.object(json_pieces, "PIECE_BYTES", piece_bytes):
        try:
            rows, columns = parse_request(body.encode(), 1000)
        except Invalid as refusal:
            return str(refusal)
    return [json.loads(bytes(row)) for row in rows], columns


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(tables, st.integers(1, 60), st.sampled_from([None, 1]))
def test_every_form_comes_out_whole_wherever_it_is_cut(table, piece_bytes, indent):
    records = [dict(zip("xy", row, strict=True)) for row in table]
    for request, expected in [
        ({"rows": records}, (records, None)),
        ({"columns": ["x", "y"], "data": table}, (table, ("x", "y"))),
        ({"data": table, "columns": ["x", "y"]}, (table, ("x", "y"))),
    ]:
        assert parsed(json.dumps(request, indent=indent), piece_bytes) == expected


ROWS = ",".join(['{"x":1}'] * 20)


@pytest.mark.parametrize(
    "body",
    [
        f'{{"rows":[{ROWS},]}}',
        f'{{"rows":[{ROWS},NaN,{ROWS}]}}',
        f'{{"rows":[{ROWS}],"extra":1}}',
        f'{{"rows":[{ROWS}],"data":[{ROWS}]}}',
        f'{{"rows":[{ROWS}],"columns":[]}}',
        f'{{"rows":[{ROWS}],"rows":[{ROWS}]}}',
        f'{{"more":[{ROWS}]}}',
        f'{{"rows":[{ROWS}',
    ],
    ids=range(8),
)
def test_an_odd_request_has_the_same_outcome_in_pieces(body):
    assert parsed(body, 10) == parsed(body, len(body))


@pytest.mark.parametrize(
    ("start", "row", "refusal"),
    [
        (b'{"rows":[', b"{}", TooLarge),
        (b'{"columns":["x"],"data":[', b"[1]", TooLarge),
        (b'{"rows":[', b"1", Invalid),
    ],
)
def test_a_flood_of_tiny_rows_is_refused_before_it_takes_memory(start, row, refusal):
    body = start + (row + b",") * 10_000_000 + row + b"]}"
    tracemalloc.start()
    try:
        with pytest.raises(refusal):
            parse_request(body, 1000)
        assert tracemalloc.get_traced_memory()[1] < 2 * len(body)
    finally:
        tracemalloc.stop()
