"""From a dataset's profile and a job's fields to what will be learnt, without reading a row."""

from dataclasses import replace

from pydantic import BaseModel

from app.encoding import checks
from app.encoding.schema import Feature, Label, Task
from app.encoding.selection import Selection
from app.encoding.usable import Candidates, Ignored, choose_features, find_candidates
from app.errors import Invalid
from app.ingest import Column, Profile, ReadAs
from app.ingest.messages import listed, quoted
from core.data.sample import Shape
from core.evaluation.thresholds import Costs
from core.objectives.metric import MetricName
from core.objectives.task import task_named

_MOST_AMBIGUOUS_VALUES = 20


class Size(BaseModel):
    n_rows: int
    n_levels: tuple[int, ...]
    n_classes: int
    n_characters: int = 0


class Plan(BaseModel):
    target: str | None
    task: Task
    features: list[Feature]
    """As yet without their levels, which depend on the rows held out."""
    ignored: list[Ignored]
    weight: str | None
    group: str | None
    test_fraction: float
    seed: int
    time: str | None = None
    refit: bool | None = False
    """None until it is known whether there is a `time`."""
    cv: int | None = None
    metric: MetricName | None = None
    positive: bool | Label | None = None
    costs: Costs | None = None
    candidates: Candidates | None = None
    """None in a plan of format 1, which took the columns and the rows as they came."""
    read_as: ReadAs | None = None
    max_classes: int
    shape: Size
    """A close estimate of the training sample's."""

    def expected_shape(self) -> Shape:
        size, columns = self.shape, tuple(f.column for f in self.features if not f.is_exposure)
        shape = Shape(size.n_rows, size.n_levels, task_named(self.task, size.n_classes), columns)
        return replace(
            shape,
            has_exposure=len(columns) < len(self.features),
            has_times=self.time is not None,
            n_characters=size.n_characters,
        )


def plan(
    profile: Profile, selection: Selection, max_classes: int, test_profile: Profile | None = None
) -> Plan:
    columns = {column.name: column for column in profile.columns}
    checks.check_names(selection, columns)
    target = None if selection.target is None else columns[selection.target]
    task = _task(target, selection, max_classes)
    features, ignored = choose_features(profile, selection)
    exposure = [] if selection.exposure is None else [columns[selection.exposure]]
    checks.check_no_stray_words(features)
    for column in exposure:
        checks.check_exposure_column(column, "the dataset")
    if selection.weight is not None:
        checks.check_weights(columns[selection.weight], "the dataset")
    if selection.group is not None and columns[selection.group].n_distinct < 2:
        raise Invalid(
            f"The `group` column {quoted(selection.group)} has fewer than two groups. "
            "Leave `group` out."
        )
    if selection.time:
        checks.check_time(columns[selection.time])
    if target:
        checks.check_two_classes(selection, target, task)
    if target and test_profile:
        checks.check_test_dataset(test_profile, target, task, features + exposure, selection.weight)
        for column in test_profile.columns:
            if column.name == selection.exposure:
                checks.check_exposure_column(column, "the test dataset")
    test_fraction = selection.test_fraction if target and not test_profile else 0
    n_labelled = profile.n_rows - (target.n_missing if target else 0)
    n_rows = max(1, round(n_labelled * (1 - test_fraction)))
    if (selection.cv or 0) > n_rows:
        raise Invalid(f"`cv` is {selection.cv}, but there are only {n_rows} training rows.")
    n_levels = tuple(
        max(min(c.n_distinct, n_rows), 1) * (c.type == "categorical") for c in features
    )
    texts = [column for column in features if column.type == "text"]
    for each in filter(None, (profile, test_profile)):
        checks.check_text_lengths(each, {column.name for column in texts})
    return Plan(
        target=selection.target,
        task=task,
        features=[
            Feature(
                name=c.name,
                type=c.type,
                spelling=c.spelling,
                is_exposure=c.name == selection.exposure,
            )
            for c in features + exposure
        ],
        ignored=ignored,
        weight=selection.weight,
        group=selection.group,
        test_fraction=test_fraction,
        time=selection.time or None,
        candidates=find_candidates(profile, selection, features),
        **selection.model_dump(include={"seed", "refit", "cv", "metric", "positive", "costs"}),
        read_as=profile.read_as,
        max_classes=max_classes,
        shape=Size(
            n_rows=n_rows,
            n_levels=n_levels,
            n_classes=(target.n_labels or target.n_distinct)
            if target and task == "classification"
            else 0,
            n_characters=round(sum(c.n_distinct * (c.mean_length or 0) for c in texts)),
        ),
    )


def _task(target: Column | None, selection: Selection, max_classes: int) -> Task:
    if target is None:
        checks.check_without_target(selection)
        return "anomaly"
    name, n_values, asked = quoted(target.name), target.n_distinct, selection.task
    if asked == "anomaly":
        raise Invalid(
            f"`task: anomaly` takes no `target`. To keep {name} out of the model, put it in "
            "`exclude`."
        )
    checks.check_no_stray_words([target])
    if target.type == "datetime":
        raise Invalid(f"The target {name} holds dates. Choose a column of numbers or categories.")
    if (target.n_labels or n_values) < 2:
        raise Invalid(
            f"The target {name} has fewer than two different values, so there is nothing "
            "to learn. Choose another."
        )
    asked = asked or ("regression" if selection.exposure else None)
    if asked is None and target.whole and 2 < n_values <= _MOST_AMBIGUOUS_VALUES:
        raise Invalid(
            f"The target {name} holds {n_values} different whole numbers, which may be classes or "
            "amounts. Set `task` to `classification` or `regression`."
        )
    task = asked or ("classification" if target.holds_strings or n_values <= 2 else "regression")
    if task == "classification":
        checks.check_class_count(target.name, n_values, max_classes)
    elif target.holds_strings:
        raise Invalid(
            f"Regression needs numbers, but the target {name} holds {listed(target.examples, 3)}. "
            f"Set `task` to `classification`, or upload the file with `type={target.name}:numeric`."
        )
    else:
        checks.check_magnitude(target)
    return task
