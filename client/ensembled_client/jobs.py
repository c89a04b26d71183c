"""Work that the service does in the background."""

from typing import Self

from .connection import path
from .errors import EnsembledError, warn
from .models import Model
from .resources import Resource


class Job(Resource):
    """A job as it was when last heard of."""

    collection = "jobs"

    def __repr__(self) -> str:
        return f"<Job {self.id}: {self.kind}, {self.state}>"

    def wait(self, *, cancel_on_interrupt: bool = False) -> Model:
        """The model that it trains, or works with. Raises `JobFailed` unless it succeeds."""
        self.json = self._connection.follow(self.json, "Training", cancel_on_interrupt)
        if self.model_id is None:
            raise EnsembledError(f"The model of job {self.id} has been deleted.")
        described = self._connection.get(path("models", self.model_id))
        warn(described["warnings"])
        return Model(self._connection, described, self._library)

    def cancel(self) -> Self:
        self.json = self._connection.cancel(self.id)
        return self
