"""Typed tables to the arrays that the core learns from and predicts.

`plan` settles a job's columns from a profile, `encode` makes its samples and the model's schema,
and an `Encoder` reads new rows by that schema.
"""

from app.encoding.encoder import Encoder, Inputs
from app.encoding.planning import Plan, plan
from app.encoding.samples import Encoded, encode
from app.encoding.schema import Feature, Label, Schema, Task
from app.encoding.selection import Selection
from app.encoding.usable import Ignored

__all__ = [
    "Encoded",
    "Encoder",
    "Feature",
    "Ignored",
    "Inputs",
    "Label",
    "Plan",
    "Schema",
    "Selection",
    "Task",
    "encode",
    "plan",
]
