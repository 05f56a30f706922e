import os
import signal
from pathlib import Path

import pytest

from dev.lab.kubelet import Kubelet
from tests.support.shared_labs import SharedLabs, shared_lab
from tests.support.user import User, eventually

_LABS = "LASTAPPLIED_SHARED_LABS"


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        # So that the servers are stopped with the run.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        labs = SharedLabs()
        config.add_cleanup(labs.close)
        os.environ[_LABS] = labs.address


@pytest.fixture(scope="session")
def lab():
    """Shared by most tests. No controller runs, so only a test changes an object."""
    return shared_lab(os.environ[_LABS])


@pytest.fixture(scope="session")
def lab_with_controllers():
    return shared_lab(os.environ[_LABS], controllers="*")


@pytest.fixture
def user(lab, tmp_path):
    return User(lab, tmp_path)


@pytest.fixture
def user_with_controllers(lab_with_controllers, tmp_path):
    return User(lab_with_controllers, tmp_path)


@pytest.fixture
def user_with_kubelet(user_with_controllers):
    user = user_with_controllers
    eventually(lambda: user.live("serviceaccount/default"))
    with Kubelet(user.lab, user.namespace):
        yield user


@pytest.fixture(scope="session")
def corpus():
    """Other people's manifests, which are not part of this project."""
    if not os.environ.get("LASTAPPLIED_CORPUS"):
        pytest.skip("LASTAPPLIED_CORPUS does not name a folder of manifests")
    folder = Path(os.environ["LASTAPPLIED_CORPUS"]).resolve()
    assert folder.is_dir(), f"{folder} is not a folder"
    return folder


@pytest.fixture(autouse=True)
def _interruptible():
    """A suite started in the background ignores these, and its children would inherit that."""
    numbers = (signal.SIGINT, signal.SIGHUP)
    before = [signal.signal(number, signal.default_int_handler) for number in numbers]
    yield
    for number, handler in zip(numbers, before, strict=True):
        signal.signal(number, handler)
