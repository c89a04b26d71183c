"""Which columns of strings are free text."""

import uuid
from itertools import product

import pytest

from tests.ingest.reading import one_column, upload


def phrases(words: str, gap: str = " ") -> list[str]:
    return [gap.join(pair) for pair in product(words.split(), repeat=2)]


@pytest.mark.parametrize(
    "cells",
    [
        phrases("senior police officer clerk driver") * 10,
        phrases("хороший плохой товар быстро сломался"),
        phrases("अच्छा खराब सामान जल्दी टूटा"),
        phrases("很好 质量 太差 物流 满意", ""),
        phrases("とても 良い 商品 壊れた 満足", ""),
        phrases("ดีมาก สินค้า แย่ ส่งเร็ว ชอบ", ""),
        phrases("red large cotton sale new", ","),
        [f"Lamp {i} {'red' if i % 2 else 'blue'}" for i in range(50)],
        ["It broke on the second day, and nobody answers", "Just what we needed for the garden"],
    ],
)
def test_phrases_are_text_in_any_language(cells):
    read = upload(one_column(*cells))
    assert (read.types["x"], read["x"]) == ("text", cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["full time", "part time"] * 50,
        phrases("red large cotton sale new", "_"),
        [str(uuid.UUID(int=i * 3**70)) for i in range(50)],
        [f"SW{i}A {i % 9}AB" for i in range(50)],
        [f"Order {i}" for i in range(50)],
        [f"订单号{i}" for i in range(50)],
        [f"GB{i} {'NWBK' if i % 2 else 'BARC'} 6016 1331 9268" for i in range(50)],
        [f"{name}@example.org" for name in phrases("ann bob cy dee eve", ".")],
    ],
)
def test_codes_and_a_few_phrases_are_categories(cells):
    assert upload(one_column(*cells)).types["x"] == "categorical"


def test_any_column_may_be_declared_text():
    read = upload(one_column("1.10", "two", ""), type=["x:text"])
    assert (read.types["x"], read["x"]) == ("text", ["1.10", "two", None])


def test_the_offset_of_most_times_is_kept_for_the_calendar():
    times = ["2024-01-05T23:30-05:00", "2024-02-05T01:00-05:00", "2024-07-05T12:00-04:00"]
    assert upload(one_column(*times)).profile.columns[1].spelling.utc_offset == -300
