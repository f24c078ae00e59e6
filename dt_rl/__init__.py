"""The `dt-rl` command, the functions that launch files call, and the Python API `train`."""

from dt_rl.api import Result, train
from dt_rl_core.errors import InputError, RunError

__all__ = ["InputError", "Result", "RunError", "train"]
