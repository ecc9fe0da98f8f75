import os

import pytest
from tests.cluster.harness import Cluster

from fmixbert.core.process import set_up_own_process

set_up_own_process()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    os.environ["FMIXBERT_HOME"] = str(folder / "home")
    cluster = Cluster(os.environ["HOST"], os.environ["PROFILE"], folder)
    yield cluster
    cluster.delete_data()


@pytest.fixture(autouse=True)
def _leave_nothing_running(cluster):
    yield
    cluster.stop_own_work()
