"""Builds for pip what colcon builds from CMakeLists.txt, against the ROS 2 wheels."""

import os
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
SITE = Path(f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages")
MESSAGES = (SITE / "dt_rl_msgs", SITE / "control_msgs")


class BinaryDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True

    def has_data_files(self) -> bool:  # they are listed during the build, after setuptools asks
        return True

    has_data = has_data_files  # the name that editable installs ask by


class BuildWithCMake(build_ext):
    """Adds the messages, the share folders and the executables as data files."""

    def run(self) -> None:
        ros = Path(distribution("ros-ament-cmake-core").locate_file("../../..")).resolve()
        self.scratch = tempfile.TemporaryDirectory()  # a kept CMake cache would name a dead env
        prefix = Path(self.scratch.name, "install")
        environment = dict(os.environ, AMENT_PREFIX_PATH=str(ros), CMAKE_PREFIX_PATH=str(ros))
        options = {
            "BUILD_TESTING": "OFF",
            "CMAKE_C_FLAGS": "-O2",  # not Release: NDEBUG turns a wrong field type into garbage
            "CMAKE_INSTALL_PREFIX": prefix,
            "CMAKE_PROJECT_dt_rl_msgs_INCLUDE": ROOT / "cmake/wheel_fixups.cmake",
            "CMAKE_PROJECT_control_msgs_INCLUDE": ROOT / "cmake/wheel_fixups.cmake",
            "PYTHON_INSTALL_DIR": SITE,
            "Python3_EXECUTABLE": sys.executable,
        }
        defines = [f"-D{name}={value}" for name, value in options.items()]
        for source in ROOT, ROOT / "cmake/control_msgs":
            build = Path(self.scratch.name, "build", source.name)
            for arguments in (
                [
                    "-S",
                    source,
                    "-B",
                    build,
                    "-GNinja",
                    "-Wno-dev",
                    "--no-warn-unused-cli",
                    *defines,
                ],
                ["--build", build, "--target", "install"],
            ):
                subprocess.check_call(["cmake", *arguments], env=environment)
        for file in sorted(prefix.rglob("*")):
            place = file.relative_to(prefix)
            # setuptools installs the plain Python packages itself, so that `pip install -e` works.
            wanted = not place.is_relative_to(SITE) or any(map(place.is_relative_to, MESSAGES))
            if wanted and file.is_file() and file.suffix != ".pyc":
                self.distribution.data_files.append((str(place.parent), [str(file)]))


setup(data_files=[], distclass=BinaryDistribution, cmdclass={"build_ext": BuildWithCMake})
