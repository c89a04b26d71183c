"""What a report declares. Its routes, its job and its place in OpenAPI all follow from that."""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Generic, TypeVar

from pydantic import BaseModel

from app.charts.drawing import Spec
from app.errors import Invalid
from app.jobs.handler import Publish, Work
from app.schemas.models import Model
from app.schemas.reports import ReportQuery, ReportSummary
from app.services.context import Service
from app.services.loading import load_model
from app.services.reports import store
from app.services.reports.memory import Sizes
from app.services.reports.source import ReportSource
from app.storage.database import Database
from core.catalogue import methods_with
from core.model.learner import Capability, Learner
from core.model.stored import Stored
from core.runtime.context import Context

Query = TypeVar("Query", bound=ReportQuery)
Reply = TypeVar("Reply", bound=BaseModel)
Result = TypeVar("Result", bound=Stored)


@dataclass(frozen=True)
class Written(Stored, tag="written_reply"):
    """A result that is a reply already, as JSON."""

    json: str


class Report(ABC, Generic[Query, Reply]):
    """A subclass's docstring is the description that users read."""

    name: ClassVar[str]
    title: ClassVar[str]
    query: type[Query]
    reply: type[Reply]
    chart_query: type[Query] | None = None
    """For a chart whose defaults differ from the reply's."""
    needs: ClassVar[Capability | None] = None
    needs_target: ClassVar[bool] = False
    is_slow: ClassVar[bool] = False

    def why_not(self, model: Model) -> str | None:
        """The reason that a model does not have this report, if it does not."""
        if self.needs_target and model.target is None:
            return f"'{self.name}' needs a model that has a target."
        return self.needs and lacks(model.learner.chosen, self.needs, self.name)

    def required(self, model: Model) -> list[str]:
        """The options that a query must give."""
        return [name for name, option in self.query.model_fields.items() if option.is_required()]

    def check(self, model: Model, query: Query) -> None:
        """Refuse a query that does not suit the model, before any work is done."""

    @abstractmethod
    async def answer(self, service: Service, model: Model, query: Query) -> Reply: ...

    @abstractmethod
    def chart(self, model: Model, report: Reply, query: Query, /) -> Spec: ...

    async def get(self, service: Service, model: Model, query: Query) -> Reply:
        """Raises `NotReady` while a job is computing it."""
        if reason := self.why_not(model):
            raise Invalid(reason)
        self.check(model, query)
        return await self.answer(service, model, query)

    def summary(self, model: Model) -> ReportSummary:
        return ReportSummary(
            name=self.name,
            title=self.title,
            description=self.__doc__ or "",
            options=list(self.query.model_fields),
            required=self.required(model),
            is_slow=self.is_slow,
            why_not=self.why_not(model),
        )


class ComputedReport(Report[Query, Reply], Generic[Query, Reply, Result]):
    """A job computes its result once, and each query is answered from the stored result."""

    result: type[Result]
    depends_on: ClassVar[tuple[str, ...]] = ()
    """The options that `compute` reads, besides `dataset_id`. Each choice has its own result."""
    edition: ClassVar[int] = 1
    """Raise this when results that are already stored will no longer do."""

    @abstractmethod
    def compute(self, source: ReportSource, query: Query, context: Context) -> Result:
        """Runs on a worker."""

    @abstractmethod
    def present(self, database: Database, model: Model, found: Result, query: Query, /) -> Reply:
        """Runs on a thread of the API process, for every request."""

    def memory(self, model: Model, sizes: Sizes, query: Query) -> int:
        """Rough bytes beyond the model and `sizes.reading`. By default it works on a sample."""
        return min(sizes.shape.n_rows, 200_000) * (2 * model.n_members + 32 * sizes.shape.n_outputs)

    async def answer(self, service: Service, model: Model, query: Query) -> Reply:
        options = query.model_dump(include={*self.depends_on, "dataset_id"}, exclude_none=True)
        request = store.ReportRequest(
            model_id=model.id, report=self.name, edition=self.edition, **options
        )
        memory = partial(self.memory, model, query=query)
        found = await store.obtain(service, model, request, self.result, memory, query.wait)
        return await asyncio.to_thread(self.present, service.database, model, found, query)

    def run(self, work: Work) -> Publish:
        request = store.ReportRequest.model_validate(work.request)
        query = self.query.model_validate(
            request.model_dump(include={*self.depends_on}, exclude_defaults=True)
        )
        context = work.context.part(0.02, 0.98)
        context.advance(0)
        model = load_model(work.database, request.model_id)
        source = ReportSource(work.database, model, request.dataset_id, context)
        blob_id = work.store(self.compute(source, query, context)).id
        return partial(store.insert, request, blob_id)


def lacks(learner: Learner, capability: Capability, wanted: str) -> str | None:
    """Why this learner's models cannot give what is wanted, if they cannot."""
    if capability in learner.capabilities:
        return None
    *others, last = methods_with(capability)
    return (
        f"'{wanted}' needs a model with {capability}, and this one has none. At their default "
        f"options, the methods that have them are {', '.join(others)} and {last}."
    )
