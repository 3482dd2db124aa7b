import shutil

import pytest

from feed_assets.config import load_project
from feed_assets.orchestration.instance import dagster_home
from feed_assets_tests.orchestration.deployment import Deployment


@pytest.fixture(scope="session")
def empty_home(tmp_path_factory):
    """Copying an instance is quicker than making one."""
    file = tmp_path_factory.mktemp("empty") / "feeds.yaml"
    file.write_text("feeds: {}")
    return dagster_home(load_project(file))


@pytest.fixture
def site(tmp_path, publisher, empty_home):
    shutil.copytree(empty_home, tmp_path / "data/dagster")
    return Deployment(tmp_path, publisher)
