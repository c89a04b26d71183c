"""What a worker does for each kind of job."""

from app.jobs.handler import Handler
from app.services.reports import run_report
from app.services.scoring import run_scoring
from app.services.training import run_training

HANDLERS: dict[str, Handler] = {"train": run_training, "report": run_report, "scoring": run_scoring}
