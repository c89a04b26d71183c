"""What pages list: jobs that need attention, tables to choose from, and what a delete takes."""

from app.console.wording import words
from app.ingest.messages import counted
from app.schemas.common import MAX_PAGE, Paging
from app.schemas.jobs import Job, JobFilter
from app.services import datasets, jobs
from app.services.context import Service
from app.services.deletion import dependents

RECENT_JOBS = 8
MOST_TABLES_OFFERED = 500


def notable_jobs(service: Service, dataset_id: str | None = None) -> list[Job]:
    """All that are unfinished, but for reports, and a dataset's recent failures."""
    filters = [
        JobFilter(dataset_id=dataset_id, state="running", limit=MAX_PAGE),
        JobFilter(dataset_id=dataset_id, state="queued", limit=MAX_PAGE),
    ]
    found = [job for wanted in filters for job in jobs.list_jobs(service, wanted).items]
    if dataset_id:
        recent = JobFilter(dataset_id=dataset_id, kind="train", limit=RECENT_JOBS)
        found += [job for job in jobs.list_jobs(service, recent).items if job.state == "failed"]
    return [job for job in found if job.kind != "report"]


def table_choices(service: Service, but: str | None = None) -> dict[str, str]:
    """Each dataset's id, with words that tell namesakes apart."""
    page = datasets.list_datasets(service.database, Paging(limit=MOST_TABLES_OFFERED))
    return {
        each.id: f"{each.name} ({counted(each.n_rows, 'row')}, {each.created_at:%d %b %H:%M} UTC)"
        for each in page.items
        if each.id != but
    }


def what_goes(service: Service, dataset_id: str) -> str:
    found, sentences = dependents(service.database, dataset_id), []
    if models := found.models:
        sentences.append(f"That also deletes {counted(len(models), 'model')}: {words(models)}.")
    if found.aliases:
        sentences.append(f"Programs that ask for {words(found.aliases)} will get no answer.")
    if found.jobs:
        sentences.append(f"It cancels {counted(len(found.jobs), 'job')}.")
    return " ".join(sentences)
