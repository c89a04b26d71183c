from app.budget import Budget, Share
from app.jobs.service import Jobs
from app.services.cache import ModelCache
from app.settings import Settings

SPOOL_DISK_PER_MEMORY = 6


class Service:
    """What the requests of one API process share. Make it on the event loop."""

    def __init__(self, settings: Settings, jobs: Jobs) -> None:
        self.settings = settings
        self.jobs = jobs
        self.database = jobs.database
        self.budget = Budget(settings.request_memory_bytes)
        self.spool_disk = Share(SPOOL_DISK_PER_MEMORY * settings.request_memory_bytes)
        self.models = ModelCache(self.database, settings, self.budget)
