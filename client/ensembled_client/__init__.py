"""Train, explain and score with an ensembled service, from pandas or Polars."""

# Imports are relative, since the service's command line loads this package under another name.
from .client import Client
from .datasets import Dataset
from .errors import EnsembledError, EnsembledWarning, JobFailed, Refused, Unreachable
from .jobs import Job
from .models import Chart, Model

__version__ = "0.2.0"
__all__ = [
    "Chart",
    "Client",
    "Dataset",
    "EnsembledError",
    "EnsembledWarning",
    "Job",
    "JobFailed",
    "Model",
    "Refused",
    "Unreachable",
]
