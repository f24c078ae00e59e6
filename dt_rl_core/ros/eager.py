"""Taking messages without going to sleep for them."""

import os
import time

from rclpy.subscription import Subscription

from dt_rl_core.ros.graph import Spinner

PATIENCE = 0.0005  # seconds of polling before we sleep after all
BACK_OFF = 0.25  # seconds without polling, once it has cost us the processor
SPIN_EVERY = 0.01  # the node's other callbacks wait no longer than this


class EagerReader:
    """In lockstep an answer is due within microseconds, and waking up costs more than the step.

    Polling for it first cuts a round trip to less than half.
    """

    def __init__(self, spinner: Spinner, subscription: Subscription) -> None:
        self._spinner, self._subscription = spinner, subscription
        self._next_spin = self._next_poll = 0.0

    def take(self) -> bool:
        """Runs the callback on a message that is already here, if there is one."""
        subscription = self._subscription
        taken = subscription.handle.take_message(subscription.msg_type, False)
        if taken:
            subscription.callback(taken[0])
        return bool(taken)

    def take_all(self) -> None:
        """For a timer that must see every message so far, whatever the executor's order."""
        while self.take():
            pass

    def spin_once(self) -> None:
        """As the spinner's, but polls this subscription for a moment first."""
        start = now = time.monotonic()
        if now >= self._next_spin:
            self._next_spin = now + SPIN_EVERY
            self._spinner.spin_once(0.0)
            return
        while self._next_poll <= now < start + PATIENCE:
            if self.take():
                return
            os.sched_yield()
            now = time.monotonic()
        if now > start + 4 * PATIENCE:  # the machine is busy, and wakes a sleeper sooner
            self._next_poll = now + BACK_OFF
        self._spinner.spin_once()
