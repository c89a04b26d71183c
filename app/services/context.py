from anyio import CapacityLimiter

from app.jobs.service import Jobs
from app.services.cache import ModelCache
from app.settings import Settings

UPLOADS_AT_ONCE = 4
BATCHES_AT_ONCE = 4
EXPORTS_AT_ONCE = 1


class Service:
    """What the requests of one API process share. Make it on the event loop."""

    def __init__(self, settings: Settings, jobs: Jobs) -> None:
        self.settings = settings
        self.jobs = jobs
        self.database = jobs.database
        self.models = ModelCache(self.database, settings)
        # Heavy work has threads of its own, to bound its memory and leave room for light work.
        self.uploads = CapacityLimiter(UPLOADS_AT_ONCE)
        self.batches = CapacityLimiter(BATCHES_AT_ONCE)
        self.exports = CapacityLimiter(EXPORTS_AT_ONCE)
