"""One small story, told by the examples in the API docs so that they run in sequence."""

import random

DATASET = "example.csv"
MODEL = "example"
ALIAS = "staging"
ID = "65f1c2a9d04b37e8a1c05d92"
MOMENT = "2025-06-01T09:30:00Z"

SPECIES = ["aster", "clover", "poppy"]
ROW = {"height_cm": 41.5, "leaf_width_cm": 2.1, "soil": "loam"}
JOB = {
    "dataset_id": DATASET,
    "target": "species",
    "name": MODEL,
    "learner": {"method": "random_forest", "n_estimators": 100},
}
INFERENCE = {
    "inputs": [
        {"name": "height_cm", "shape": [1], "datatype": "FP64", "data": [41.5]},
        {"name": "leaf_width_cm", "shape": [1], "datatype": "FP64", "data": [2.1]},
        {"name": "soil", "shape": [1], "datatype": "BYTES", "data": ["loam"]},
    ]
}


def _invent_plants(n_rows: int) -> str:
    chance = random.Random(0)
    lines = [",".join([*ROW, "species"])]
    for row in range(n_rows):
        kind = row % len(SPECIES)
        height = chance.gauss((45, 20, 60)[kind], 7)
        width = chance.gauss((2.0, 1.4, 3.0)[kind], 0.3)
        soil = chance.choice(["clay", "loam", "sand"])
        lines.append(f"{height:.1f},{width:.1f},{soil},{SPECIES[kind]}")
    return "\n".join(lines) + "\n"


TABLE = _invent_plants(60)
NEW_ROWS_CSV = f"{','.join(ROW)}\n{','.join(map(str, ROW.values()))}\n"
