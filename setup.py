"""Builds for pip what colcon builds from CMakeLists.txt, against the ROS 2 wheels."""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
SITE = Path(f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages")
GRIPPER_ACTIONS = ROOT / "cmake/control_msgs"


class BinaryDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True

    def has_data_files(self) -> bool:  # they are listed during the build, after setuptools asks
        return True

    has_data = has_data_files  # the name that editable installs ask by


class BuildWithCMake(build_ext):
    """Adds the messages, the share folders and the executables as data files."""

    def run(self) -> None:
        self.scratch = tempfile.TemporaryDirectory()  # a kept CMake cache would name a dead env
        for place, file in self._build(ROOT, "dt_rl_msgs"):
            # setuptools installs the plain Python packages itself, so that `pip install -e` works.
            if not place.is_relative_to(SITE) or place.is_relative_to(SITE / "dt_rl_msgs"):
                self.distribution.data_files.append((str(place.parent), [str(file)]))
        # All of this package goes into its Python folder; see load_libraries.py.
        package = SITE / "control_msgs"
        for place, file in self._build(GRIPPER_ACTIONS, "control_msgs"):
            if place == package / "__init__.py":
                shutil.copy(GRIPPER_ACTIONS / "load_libraries.py", file)
            if place.is_relative_to(package) or place.suffix == ".so":
                folder = place.parent if place.is_relative_to(package) else package
                self.distribution.data_files.append((str(folder), [str(file)]))

    def _build(self, source: Path, messages: str) -> list[tuple[Path, Path]]:
        """Build a CMake project. Return each file that it installs: its place, and its path now."""
        ros = Path(distribution("ros-ament-cmake-core").locate_file("../../..")).resolve()
        build, prefix = (Path(self.scratch.name, messages, name) for name in ("build", "install"))
        environment = dict(os.environ, AMENT_PREFIX_PATH=str(ros), CMAKE_PREFIX_PATH=str(ros))
        options = {
            "BUILD_TESTING": "OFF",
            "CMAKE_C_FLAGS": "-O2",  # not Release: NDEBUG turns a wrong field type into garbage
            "CMAKE_INSTALL_PREFIX": prefix,
            "CMAKE_INSTALL_RPATH": "$ORIGIN",
            f"CMAKE_PROJECT_{messages}_INCLUDE": ROOT / "cmake/wheel_fixups.cmake",
            "PYTHON_INSTALL_DIR": SITE,
            "Python3_EXECUTABLE": sys.executable,
        }
        defines = [f"-D{name}={value}" for name, value in options.items()]
        for arguments in (
            ["-S", source, "-B", build, "-GNinja", "-Wno-dev", *defines],
            ["--build", build, "--target", "install"],
        ):
            subprocess.check_call(["cmake", *arguments], env=environment)
        files = (file for file in sorted(prefix.rglob("*")) if file.is_file())
        return [(file.relative_to(prefix), file) for file in files if file.suffix != ".pyc"]


setup(data_files=[], distclass=BinaryDistribution, cmdclass={"build_ext": BuildWithCMake})
