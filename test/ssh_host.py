"""An sshd of our own on loopback, behind a relay that delays the link and cuts it on request."""

import getpass
import os
import queue
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


class Relay:
    """Gives each connection an sshd, and passes the bytes on after `delay` seconds, each way."""

    def __init__(self, config, delay):
        self._config, self._delay, self._open, self._down_until = config, delay, [], 0.0
        self.listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, seconds):
        """End every connection, and refuse new ones for this long."""
        self._down_until = time.monotonic() + seconds
        while self._open:
            with suppress(OSError), self._open.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while client := self.listener.accept()[0]:
                if time.monotonic() < self._down_until:
                    client.close()
                    continue
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                near, far = socket.socketpair()
                with far:
                    command = [SSHD, "-i", "-E", os.devnull, "-f", self._config]
                    sshd = subprocess.Popen(command, stdin=far, stdout=far)
                self._open += client, near
                for job, *ends in (
                    (sshd.wait,),
                    (self._pass, client, near),
                    (self._pass, near, client),
                ):
                    threading.Thread(target=job, args=ends, daemon=True).start()

    def _pass(self, source, sink):
        waiting = queue.Queue()

        def deliver():
            with suppress(OSError):
                while (item := waiting.get())[1]:
                    time.sleep(max(0, item[0] - time.monotonic()))
                    sink.sendall(item[1])
                sink.shutdown(socket.SHUT_WR)

        threading.Thread(target=deliver, daemon=True).start()
        with suppress(OSError):
            while data := source.recv(2**16):
                waiting.put((time.monotonic() + self._delay, data))
        waiting.put((0, b""))


def install_ssh(folder, script):
    """Write a program named ssh into `folder`, and return a PATH that finds it first."""
    (program := Path(folder, "ssh").absolute()).write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return f"{program.parent}:{os.environ['PATH']}"


@contextmanager
def ssh_host(folder, delay=0.0):
    """Yield the relay, and a PATH under which `ssh lab` logs in through it, with new keys."""
    folder = Path(folder).absolute()
    for key in "host", "user":
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True
        )
    with suppress(OSError):
        Path("/run/sshd").mkdir(exist_ok=True)  # an sshd that root starts needs it
    (folder / "sshd_config").write_text(
        f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nStrictModes no\n"
        f"PasswordAuthentication no\nSetEnv PYTHONPATH={os.environ.get('PYTHONPATH', '')}\n"
    )
    relay = Relay(folder / "sshd_config", delay)
    (folder / "known_hosts").write_text(f"lab {(folder / 'host.pub').read_text()}")
    (folder / "ssh_config").write_text(
        f"Host *\nHostName 127.0.0.1\nPort {relay.listener.getsockname()[1]}\nHostKeyAlias lab\n"
        f"User {getpass.getuser()}\nIdentityFile {folder}/user\nIdentitiesOnly yes\n"
        f"UserKnownHostsFile {folder}/known_hosts\n"
    )
    with relay.listener:
        try:
            yield (
                relay,
                install_ssh(folder, f'exec {shutil.which("ssh")} -F {folder}/ssh_config "$@"'),
            )
        finally:
            relay.cut(1e9)
