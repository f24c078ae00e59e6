"""Start a program so that it gets a signal when its launcher dies, even by SIGKILL.

Script arguments: the signal's number, `apart` or `together`, and then the program with its
arguments.
"""

import ctypes
import os
import sys

PR_SET_PDEATHSIG = 1


def tied(command: list[str], number: int, apart: bool = False) -> list[str]:
    """Wrap `command` so that it gets signal `number` when its parent dies.

    With `apart`, the program runs in a session of its own.
    """
    session = "apart" if apart else "together"
    return [sys.executable, "-I", "-S", __file__, str(int(number)), session, *command]


if __name__ == "__main__":
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(sys.argv[1]))
    if sys.argv[2] == "apart":
        os.setsid()
    os.execvp(sys.argv[3], sys.argv[3:])
