import csv
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.harness import calls
from tests.harness.cluster import LocalCluster
from tests.harness.processes import ENSEMBLED, run

ENDLESS = {"method": "gradient_boosting", "n_estimators": 20_000, "early_stopping": False}


@pytest.mark.slow
def test_the_console_and_the_command_line_show_its_shards(open_console, tmp_path):
    settings = {"data_dir": tmp_path / "data", "max_job_bytes": 400 << 20}
    with closing(LocalCluster(tmp_path, 2, n_replicas=1, **settings)) as cluster:
        cluster.wait_until_whole()
        [api] = cluster.replicas
        request = {"dataset_id": calls.upload(api, calls.LONG_ROWS), "learner": ENDLESS}
        calls.under_way(api, job_id := cluster.submit_sharded(2, request))

        listing = run([*ENSEMBLED, "jobs"], {"url": api.url}).stdout
        [job] = csv.DictReader(listing.splitlines())
        assert job["shards"] == "2"
        page = open_console(api, f"/jobs/{job_id}")
        expect(page.get_by_text("Running on 2 workers")).to_be_visible()
        page.close()
