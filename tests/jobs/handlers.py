"""Jobs that do one thing each, on a real worker. Files in the data folder let a test steer them."""

import os
import signal
import time

import numpy as np
from pydantic import BaseModel

from app.storage.tables import model_names
from core.ensembles.blending import Blended
from core.errors import Unsuitable


class Errors(BaseModel):
    train: list[float]


def quick(work):
    return lambda connection: publish(connection, work.job_id)


def publish(connection, job_id):
    """A second result for the same job would break the primary key."""
    connection.execute(model_names.insert().values(name=job_id, last_version=1))
    return {"model_id": f"model of {job_id}"}


def gated(work):
    """Waits for its gate to open, and leaves a mark on the way in and out."""
    marks = work.settings.data_dir
    work.context.advance(0.5)
    work.post_curves(Errors(train=[0.5, 0.25]))
    (marks / f"{work.job_id}.in").write_text(str(os.getpid()))
    try:
        while not (marks / f"{work.job_id}.gate").exists():
            if not work.request.get("deaf"):
                work.context.check()
            time.sleep(0.02)
    finally:
        (marks / f"{work.job_id}.out").touch()
    return quick(work)


def unsuitable(work):
    work.store(Blended(np.ones(2)))
    raise Unsuitable("This table has one class.")


def faulty(work):
    raise KeyError(work.request["cell"])


def fatal(work):
    os.kill(os.getpid(), signal.SIGKILL)


def greedy(work):
    hoard = []
    while len(hoard) < 100:
        hoard.append(np.ones(2_000_000))
        work.context.check()
        time.sleep(0.05)
    return quick(work)


HANDLERS = {f.__name__: f for f in (quick, gated, unsuitable, faulty, fatal, greedy)}
