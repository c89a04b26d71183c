"""Exporting a model as ONNX."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import TypeVar

from app.errors import Invalid
from app.ingest.messages import listed
from app.schemas.models import Model
from app.services.context import Service

MAX_FILE_BYTES = 1_900_000_000  # A protocol buffer holds 2 GiB.

Reply = TypeVar("Reply")


def why_not(model: Model) -> str | None:
    """The reason that a model cannot be exported, if it cannot."""
    if unfit := _not_a_sum_of_trees(model):
        return (
            f"This model, {unfit}, has no ONNX form. Those that have one are tree, random_forest, "
            "extra_trees, gradient_boosting, bagging of trees, and adaboost classifiers of trees."
        )
    if texts := model.text_features:
        return (
            f"This model reads the words of {listed(texts)}, which ONNX cannot. For one that can "
            "be exported, train with such columns in `exclude`, or upload the file with "
            f"`type={texts[0]}:categorical`."
        )
    if find_spec("onnx") is None:
        return (
            "ONNX export needs the 'onnx' package, which this service lacks. Install ensembled "
            "with its 'onnx' extra, or run `pip install onnx` in its environment."
        )
    return None


async def export(service: Service, model: Model, write: Callable[[bytes], Reply]) -> Reply:
    """`write` takes the file while its memory is still counted."""
    if reason := why_not(model):
        raise Invalid(reason)
    loaded = (await service.models.get(model.id)).model

    def work() -> Reply:
        from app.export.graph import to_onnx  # It needs an optional package.

        title = f"{model.name}@{model.version}"
        return write(to_onnx(loaded.fitted, loaded.schema, title, MAX_FILE_BYTES))

    return await service.budget.run(work)


def _not_a_sum_of_trees(model: Model) -> str | None:
    learner = model.learner.chosen
    if "trees" not in learner.capabilities:
        name, has_members = learner.method_name, "curves" in learner.capabilities
        return (
            f"{name} of members that are not single trees"
            if has_members
            else f"whose method is {name}"
        )
    if (learner.method_name, model.task) == ("adaboost", "regression"):
        return "an adaboost regressor, which takes the weighted median of its trees"
    return None
