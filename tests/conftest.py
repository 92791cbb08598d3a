import pytest

import pdetext_lib as pt


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PDETEXT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def small_heat(tmp_path_factory):
    """20 short, coarse heat trajectories."""
    path = tmp_path_factory.mktemp("heat") / "store"
    return pt.generate("varied", "heat", 20, path=path, resolution=16, frames=6, progress=False)


@pytest.fixture(scope="session")
def shipped():
    return pt.load_model()
