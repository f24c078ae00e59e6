import subprocess
import sys
import tomllib
from pathlib import Path

from support import ROOT


def test_imports_keep_their_contracts():
    linter = Path(sys.executable).with_name("lint-imports")
    result = subprocess.run([linter, "--no-cache"], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert "0 broken" in result.stdout


def test_reading_settings_loads_nothing_heavy():
    code = (
        "import sys; from dt_rl.cli import main; sys.argv[1:] = ['params', 'reacher_ppo']; main();"
        "print('loaded', sorted({'torch', 'numba', 'pybullet', 'rclpy'} & sys.modules.keys()))"
    )
    assert "loaded []" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_a_workspace_gets_the_versions_that_pip_would():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = (ROOT / "requirements.txt").read_text().replace(",<2", "").splitlines()[1:]
    assert listed == [each for each in declared if not each.startswith("ros-")]
