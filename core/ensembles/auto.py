"""The best model for someone who sets nothing: a stack, chosen from the table's shape."""

from typing import Literal

from pydantic import Field

from core.ensembles.forests import ExtraTrees
from core.ensembles.gradient_boosting import GradientBoosting
from core.ensembles.stacking import StackingOptions
from core.learner import Learner
from core.table import Shape


class Auto(StackingOptions):
    """A stack whose members and folds suit the table. It needs no options."""

    method: Literal["auto"] = Field("auto", description="The method.", examples=["auto"])

    def default_members(self, shape: Shape) -> list[Learner]:
        return [GradientBoosting(), ExtraTrees()]
