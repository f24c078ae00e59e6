import pytest

from study_rig import SMALL_STUDY, write
from support import Process


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """The small study, run here and left alone."""
    folder = tmp_path_factory.mktemp("swept")
    study = write(SMALL_STUDY, folder / "study.yaml")
    with Process("dt_rl", "sweep", study, cwd=folder) as process:
        assert process.ends() == 0
    return folder / "runs/study"
