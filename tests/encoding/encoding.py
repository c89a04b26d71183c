"""A job's steps before training, without a server."""

import pytest

from app.encoding import Encoded, Plan, Selection, encode, plan
from app.errors import Invalid
from core.runtime.context import Context
from tests.ingest.reading import as_csv, upload

MAX_CLASSES = 30


def table(**columns) -> str:
    return as_csv([list(columns), *zip(*columns.values(), strict=True)])


def planned(text: str, test: str | None = None, **fields) -> Plan:
    selection = Selection(**{"target": "y"} | fields)
    return plan(upload(text).profile, selection, MAX_CLASSES, test and upload(test).profile)


def refused(text: str, test: str | None = None, **fields) -> str:
    with pytest.raises(Invalid) as raised:
        planned(text, test, **fields)
    return str(raised.value)


def encoded(text: str, test: str | None = None, read: dict | None = None, **fields) -> Encoded:
    training, testing = upload(text, **read or {}), test and upload(test)
    selection = Selection(**{"target": "y"} | fields)
    made = plan(training.profile, selection, MAX_CLASSES, testing and testing.profile)
    stored = Plan.model_validate_json(made.model_dump_json())
    return encode(training.table, stored, testing and testing.table, Context())
