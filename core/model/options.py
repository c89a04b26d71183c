"""Options that several methods take, each declared once."""

import math
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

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
