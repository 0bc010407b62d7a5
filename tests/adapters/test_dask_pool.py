import time

import pytest

distributed = pytest.importorskip("distributed")
dask_pool = pytest.importorskip("outfold.adapters.dask").dask_pool


def test_a_pool_that_is_left_early_settles_its_jobs_and_blocks_no_later_pool(tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with distributed.LocalCluster(1, 1, processes=False, protocol="tcp://", **options) as cluster:
        for _ in range(3):
            with dask_pool(cluster.scheduler_address) as pool:
                pause = pool.share(0.002)
                jobs = [pool.submit(time.sleep, pause) for _ in range(60)]
                assert jobs[0].result(30) is None
            assert all(job.done() for job in jobs)
