from concurrent.futures import ThreadPoolExecutor
from statistics import median

import psutil
import pytest

from tests.harness import calls
from tests.harness.processes import ENSEMBLED

pytestmark = pytest.mark.slow

MIB = 1 << 20


def whole_life(server, seed):
    """Every call must succeed. Gives the model's predictions."""
    dataset_id = calls.upload(server, seed=seed % 4)
    model_id = calls.train(server, dataset_id, name="contended")
    predictions = calls.predict(server, model_id)
    calls.ok(server.client.delete(f"/api/v1/models/{model_id}"), 204)
    calls.ok(server.client.delete(f"/api/v1/datasets/{dataset_id}"), 204)
    return predictions


def test_64_clients_upload_train_predict_and_delete_together(server, length):
    alone = [whole_life(server, seed) for seed in range(4)]
    n_lives = length(64, 640)
    with ThreadPoolExecutor(64) as pool:
        together = list(pool.map(lambda seed: whole_life(server, seed), range(n_lives)))
    assert together == alone * (n_lives // 4)


def test_memory_is_flat_over_many_jobs(launch, length):
    server = launch(program=ENSEMBLED)
    processes = [psutil.Process(server.process.pid), *server.process.workers()]
    sizes = []
    for seed in range(length(120, 1000)):
        whole_life(server, seed)
        sizes.append([process.memory_info().rss / MIB for process in processes])
    # The first third is for caches and allocators to fill.
    third = len(sizes) // 3
    for name, series in zip(("API", "worker"), zip(*sizes, strict=True), strict=True):
        early, late = median(series[third : third + 20]), median(series[-20:])
        print(f"{name}: {early:.1f} MiB at job {third}, {late:.1f} MiB at job {len(sizes)}")
        assert late - early < 20
