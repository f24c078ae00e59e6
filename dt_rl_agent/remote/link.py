"""One ssh connection to a learner's host, over ssh's standard input and output."""

import os
import select
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import Any

from dt_rl_agent.remote import wire
from dt_rl_agent.remote.server import GREETING
from dt_rl_core.errors import InputError, RunError

SERVER = "dt_rl_agent.remote.server"
SSH = ["ssh", "-T", "-a", "-x", "-oBatchMode=yes", "-oClearAllForwardings=yes"]
SSH += ["-oConnectTimeout=5", "-oServerAliveInterval=2", "-oServerAliveCountMax=3"]
SSH_FAILED = 255  # ssh's own exit status
SILENCE = 15.0  # seconds without a heartbeat, after which the link counts as dropped
PATIENCE = 600.0  # seconds for an answer; a learner that hangs still sends heartbeats
POLL = 0.1  # seconds; a process that sleeps for longer would be taken for frozen
MAX_CHATTER = 2**16  # bytes that a login script may print


class LinkDownError(Exception):
    """The connection could not be made, or has ended. The message says why."""

    is_from_ssh = True


class Link:
    """A running server on the host. `python` is its interpreter, or "" for the usual ones."""

    def __init__(self, host: str, python: str) -> None:
        own = shlex.quote(sys.executable)
        choose = f"p={own}; test -x {own} || p=python3"
        if python:
            choose = f"p={shlex.quote(python.removeprefix('~/'))}"  # ssh starts in the home folder
        command = shlex.join(["sh", "-c", f'{choose}; exec "$p" -m {SERVER}'])
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            # In its own session, ssh outlives a Ctrl-C, so that the last state can still be saved.
            self._ssh = subprocess.Popen(
                [*SSH, "--", host, command],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                start_new_session=True,
            )
        except FileNotFoundError:
            raise InputError(
                "learner_host needs the program ssh; install OpenSSH's client"
            ) from None
        assert self._ssh.stdin and self._ssh.stdout
        self._out, self._in = self._ssh.stdin.fileno(), self._ssh.stdout.fileno()
        os.set_blocking(self._out, False)
        heard, self._asked = b"", time.monotonic()
        while not heard.endswith(GREETING):
            heard += self._read(1)
            if len(heard) > MAX_CHATTER:
                raise self._down("it answers with something else than a learner")

    def ask(self, request: str, **arguments: Any) -> Any:
        """Have the server carry out a request, and return its answer."""
        unsent = memoryview(wire.encode((request, arguments)))
        while unsent:
            self._asked = time.monotonic()
            self._wait([], [self._out])
            try:
                unsent = unsent[os.write(self._out, unsent) :]
            except BrokenPipeError:
                raise self._down() from None
        match wire.receive(self._read):
            case ("answer", answer):
                return answer
            case ("refusal", str(cause)):
                raise InputError(f"on the learner's host, {cause}")
            case ("failure", str(cause)):
                raise RunError(f"on the learner's host, {cause}")
        raise RunError("the learner's host has sent a message that is no answer")

    def close(self) -> None:
        """End the connection. The server ends with its input."""
        self._ssh.kill()
        with self._ssh, self._errors:
            pass

    def _read(self, count: int) -> bytes:
        parts = []
        while count:
            self._wait([self._in], [])
            if not (part := os.read(self._in, min(count, 2**20))):
                raise self._down()
            parts.append(part)
            count -= len(part)
        return b"".join(parts)

    def _wait(self, readable: list[int], writable: list[int]) -> None:
        if time.monotonic() > self._asked + PATIENCE:
            raise self._down(f"its learner has not answered in {PATIENCE:g} s")
        deadline = time.monotonic() + SILENCE
        while not any(select.select(readable, writable, [], POLL)):
            if time.monotonic() > deadline:
                raise self._down(f"it has been silent for {SILENCE:g} s")

    def _down(self, cause: str = "") -> LinkDownError:
        with suppress(subprocess.TimeoutExpired):
            self._ssh.wait(0 if cause else 1)
        self._errors.seek(0)
        said = self._errors.read().decode(errors="replace").strip().splitlines()
        error = LinkDownError(
            cause or "".join(said[-1:]).strip().rstrip(".") or "the connection has ended"
        )
        error.is_from_ssh = self._ssh.returncode in (None, SSH_FAILED)
        self.close()
        return error
