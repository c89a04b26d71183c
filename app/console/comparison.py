"""A dataset's models side by side. Only those that were tested on the same rows are ranked."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from app.console import wording
from app.schemas.models import Model, ModelPage

_SET_APART_BY = {"seed", "refit", "threshold", "group"}


@dataclass(frozen=True)
class Contender:
    model: Model
    rank: int | None
    is_tied: bool
    differences: list[str]
    """What sets it apart from the others of its method, in words."""


@dataclass(frozen=True)
class Contest:
    newest: Model
    """The others share its test rows, and are ranked by its metric."""
    size: int
    shown: list[Contender]


def contests(ranked: ModelPage, page: slice) -> list[Contest]:
    """Those with a model on the page. Ties and differences are among all, on whatever page."""
    groups: dict[str, list[Model]] = defaultdict(list)
    targets = list(dict.fromkeys(model.target for model in ranked.items))
    for model in sorted(ranked.items, key=lambda model: targets.index(model.target)):
        groups[model.split.fingerprint].append(model)
    on_page = {model.id for model in [m for group in groups.values() for m in group][page]}
    return [
        Contest(max(group, key=lambda model: model.id), len(group), shown)
        for group in groups.values()
        if (
            shown := [each for each in _contenders(group, ranked.ranks) if each.model.id in on_page]
        )
    ]


def _contenders(models: list[Model], ranks: dict[str, int | None]) -> Iterator[Contender]:
    shared = set.intersection(*(set(model.features) for model in models))
    options = [dict(_options(model, shared)) for model in models]
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for model, own in zip(models, options, strict=True):
        for name, value in own.items():
            values[model.learner.method, name].add(value)
    n_at_rank = Counter(ranks[model.id] for model in models)
    for model, own in zip(models, options, strict=True):
        differing = [name for name in own if len(values[model.learner.method, name]) > 1]
        words = [f"{name}: {own[name]}" for name in differing]
        rank = ranks[model.id]
        yield Contender(model, rank, rank is not None and n_at_rank[rank] > 1, words)


def _options(model: Model, shared_features: set[str]) -> Iterator[tuple[str, str]]:
    yield from _learner_options(model.learner.model_dump(), "")
    own = [feature for feature in model.features if feature not in shared_features]
    yield "further features", wording.words(own)
    for name, value in model.model_dump(include=_SET_APART_BY).items():
        yield name, wording.words(value)


def _learner_options(learner: dict[str, Any], owner: str) -> Iterator[tuple[str, str]]:
    """Members go by their methods' names, and their options by "the tree's max_depth"."""
    for name, value in learner.items():
        members = value if isinstance(value, list) else [value]
        if not (members and all(isinstance(m, dict) and "method" in m for m in members)):
            yield owner + name, wording.words(value)
            continue
        titles = [wording.method(member["method"]) for member in members]
        yield owner + name, wording.words(titles)
        for index, (title, member) in enumerate(zip(titles, members, strict=True)):
            number = f" {titles[: index + 1].count(title)}" if title in titles[:index] else ""
            yield from _learner_options(member, f"{owner}{title}{number}’s ")
