"""What is said of a table that stays in the store is what would be said of a held one."""

import numpy as np
import pytest

from app.services.memory import held_cells
from tests.api.calls import Api

SMALL_BUDGET = 72 << 20


@pytest.mark.slow
def test_neighbours_do_not_depend_on_the_request_budget(sqlite_server, launch):
    random = np.random.default_rng(0)
    table = {f"x{number}": random.integers(0, 1000, 20_000) for number in range(30)}
    table["soil"] = random.choice(["loam", "clay", "sand"], 20_000)
    target = table["x0"] + 300 * (table["soil"] == "clay") + random.normal(0, 50, 20_000)
    rows = {name: cells[:20] for name, cells in table.items()}

    def neighbours(server):
        api, forest = Api(server), {"method": "random_forest", "n_estimators": 5}
        model = api.train(table | {"y": target.round(1)}, learner=forest)
        return api.predict(model, rows, neighbors=3)["neighbors"]

    assert held_cells(SMALL_BUDGET) < 20_000 * len(table)
    found = neighbours(launch(request_memory_bytes=SMALL_BUDGET))
    assert found == neighbours(sqlite_server)
    assert all(n["label"] == target.round(1)[n["row"]] for each in found for n in each)
