import os

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def offline_store(tmp_path_factory):
    """Keep the tests away from the user's store, tracking server and the network."""
    os.environ["NAGHMA_STORE"] = str(tmp_path_factory.mktemp("store"))
    os.environ["HF_HUB_OFFLINE"] = os.environ["PIP_NO_INDEX"] = "1"
    for name in ("MLFLOW_TRACKING_URI", "DVC_ROOT"):
        os.environ.pop(name, None)
