"""The `dt-rl` command, what the launch files call, and `train` for Python."""

from dt_rl.api import Result, train
from dt_rl_core.errors import InputError, RunError

__all__ = ["InputError", "Result", "RunError", "train"]
