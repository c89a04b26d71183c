import asyncio
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

from app.jobs.job import Order
from app.runtime import running
from app.settings import Settings
from app.storage.tables import model_names
from tests.harness import wait_until
from tests.harness.processes import START_SECONDS
from tests.jobs.handlers import HANDLERS


class Bench:
    """The job system in this process, with a real worker."""

    def __init__(self, settings):
        self.settings = settings
        self._stack = ExitStack()

    def __enter__(self):
        self.jobs = self._stack.enter_context(running(self.settings, HANDLERS))
        wait_until(lambda: self.jobs.why_not_ready() is None, START_SECONDS)
        return self

    def __exit__(self, *_):
        self._stack.close()

    def submit(self, kind, request=None, **options):
        return self.jobs.submit(Order(kind, request or {}, **options)).id

    def begin(self, request=None, **options):
        """A gated job that has reached its gate."""
        job_id = self.submit("gated", request, **options)
        wait_until(self.mark(job_id, "in").exists)
        return job_id

    def mark(self, job_id, name):
        return self.settings.data_dir / f"{job_id}.{name}"

    def outcome(self, job_id):
        return asyncio.run(self.jobs.wait(job_id, START_SECONDS))

    def finish(self, job_id):
        self.mark(job_id, "gate").touch()
        return self.outcome(job_id)

    def count(self, table, *conditions):
        with self.jobs.database.read() as connection:
            return connection.scalar(
                sa.select(sa.func.count()).select_from(table).where(*conditions)
            )

    def n_results(self, job_id):
        return self.count(model_names, model_names.c.name == job_id)


@pytest.fixture(scope="module")
def bench(tmp_path_factory, module_database_url):
    settings = Settings(
        data_dir=tmp_path_factory.mktemp("jobs"),
        database_url=module_database_url,
        worker_niceness=0,
        jobs_per_worker=2,
        max_queued_jobs=40,
        max_job_bytes="300MiB",
        log_format="json",
    )
    with Bench(settings) as bench:
        yield bench
