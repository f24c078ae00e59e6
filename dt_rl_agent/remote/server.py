"""The program that ssh starts on the learner's host. It answers requests until its input ends."""

import os
import select
import sys
import threading
import time
from contextlib import suppress

from dt_rl_core.errors import InputError, RunError

GREETING = b"\ndt_rl learner\n"
HEARTBEAT = bytes(16)  # a message whose two sizes are zero
BEAT_EVERY = 1.0  # seconds


def main() -> None:
    """Serve one run."""
    output, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # so that a learner's own `print` cannot damage a message

    def send(data: bytes) -> None:
        with lock:
            output.write(data)
            output.flush()

    def beat() -> None:
        with suppress(OSError):
            while True:
                send(HEARTBEAT)
                time.sleep(BEAT_EVERY)
        os._exit(0)

    def read(count: int) -> bytes:
        if len(data := sys.stdin.buffer.read(count)) < count:
            os._exit(0)
        return data

    send(GREETING)
    threading.Thread(target=beat, daemon=True).start()
    # These load torch, which can take longer than the other side would wait in silence.
    from dt_rl_agent.remote import wire
    from dt_rl_agent.remote.host import Host

    host = Host()
    while True:
        try:
            while not select.select([0], [], [], 0)[0] and host.update_meanwhile():
                pass
            request, arguments = wire.receive(read)
            reply = "answer", host.requests[request](**arguments)
        except InputError as error:
            reply = "refusal", str(error)
        except Exception as error:
            cause = (
                str(error) if isinstance(error, RunError) else f"{type(error).__name__}: {error}"
            )
            send(wire.encode(("failure", cause)))
            return
        send(wire.encode(reply))


if __name__ == "__main__":
    main()
