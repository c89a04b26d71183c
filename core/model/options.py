"""Options that several methods take, each declared once."""

import math
from difflib import get_close_matches
from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import Field

from core.arrays import Ints
from core.data.sample import Sample, Shape
from core.data.table import Table
from core.errors import Unsuitable

MaxDepth: TypeAlias = Annotated[
    int | None,
    Field(
        ge=1, le=10_000, description="Splits from root to leaf. Default: no limit.", examples=[8]
    ),
]
MinSamplesLeaf: TypeAlias = Annotated[
    int | None,
    Field(
        ge=1,
        le=10**9,
        description="The fewest distinct rows in a leaf. Default: 1, or by the table's size in "
        "gradient boosting.",
        examples=[1],
    ),
]
MinSamplesSplit: TypeAlias = Annotated[
    Annotated[int, Field(ge=2, le=10**9)] | Annotated[float, Field(gt=0, le=1)] | None,
    Field(
        description="The fewest distinct rows in a node that is split: a count, or a fraction of "
        "the rows. Default: 2.",
        examples=[2],
    ),
]
MonotonicCst: TypeAlias = Annotated[
    dict[str, Literal[-1, 0, 1]] | None,
    Field(
        description="Numeric columns along which the prediction may only rise (1) or only fall "
        "(-1). With two classes it is the probability of the second in the model's `classes`.",
        examples=[None],
    ),
]
MaxLeafNodes: TypeAlias = Annotated[
    int | None,
    Field(
        ge=2,
        le=32_768,
        description="The most leaves in a tree, grown best first. Default: no limit, or by the "
        "table's size in gradient boosting.",
        examples=[31],
    ),
]
MaxBins: TypeAlias = Annotated[
    int | None,
    Field(
        ge=2,
        le=16_384,
        description="The most intervals that a numeric feature is cut into. Default: by the "
        "table's size, and 255 for a large one.",
        examples=[255],
    ),
]
FeatureCount: TypeAlias = (
    Annotated[int, Field(ge=1, le=10**6)]
    | Annotated[float, Field(gt=0, le=10**6)]
    | Literal["sqrt", "log2", "all"]
    | None
)


def rows_to_split(wanted: MinSamplesSplit, sample: Sample) -> int:
    """The number of rows that a `min_samples_split` stands for."""
    return math.ceil(wanted * len(sample.rows)) if isinstance(wanted, float) else wanted or 2


def check_monotonic(constraints: MonotonicCst, shape: Shape) -> None:
    if not constraints:
        return
    if shape.n_classes > 2:
        raise Unsuitable(
            f"monotonic_cst needs regression or two classes, and there are {shape.n_classes}: "
            "leave it out."
        )
    kinds = {column.name: column.kind for column in shape.columns}
    for name, direction in constraints.items():
        if name not in kinds:
            close = "".join(f" Did you mean {n!r}?" for n in get_close_matches(name, kinds, 1))
            raise Unsuitable(f"monotonic_cst names {name!r}, which is not a feature.{close}")
        if direction and kinds[name] != "number":
            raise Unsuitable(
                f"monotonic_cst names {name!r}, which is a {kinds[name]} column. Only numbers "
                "can be constrained."
            )


def directions(constraints: MonotonicCst, table: Table) -> Ints:
    """1, -1 or 0 for each of the table's features."""
    if not constraints:
        return np.zeros(table.n_features, np.int64)
    return np.array([constraints.get(column.name, 0) for column in table.columns])


def count_features(wanted: FeatureCount, n_features: int) -> int:
    """The number of features that a `max_features` stands for."""
    if wanted is None or wanted == "all":
        return n_features
    if isinstance(wanted, str):
        return max(1, int(math.sqrt(n_features) if wanted == "sqrt" else math.log2(n_features)))
    if wanted < 1:
        return max(1, int(wanted * n_features))
    if wanted != int(wanted) or wanted > n_features:
        raise Unsuitable(
            f"max_features is {wanted:g}, but must be a fraction below 1 or a whole number up to "
            f"the {n_features} features."
        )
    return int(wanted)
