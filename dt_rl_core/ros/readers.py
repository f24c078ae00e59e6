"""Take a subscription's messages sooner than the executor would deliver them."""

import os
import time
from contextlib import suppress
from threading import get_native_id
from zlib import crc32

import psutil
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.subscription import Subscription

from dt_rl_core.ros.node import GraphNode, thread_ids
from dt_rl_core.timing import to_ns

PATIENCE = 0.0005  # seconds to poll before falling back to a blocking wait
# longest pause in polling, in seconds, when other programs keep taking the core
MAX_BACK_OFF = 0.25
BUSY = 0.02  # a back-off of this many seconds means that the machine is busy
EASE = 0.99  # each successful poll multiplies the back-off by this
SPIN_EVERY = 0.01  # seconds between runs of the node's other callbacks


class EagerReader:
    """A reader that takes a subscription's messages on demand."""

    def __init__(self, subscription: Subscription) -> None:
        self._subscription, self._callback = subscription, subscription.callback

    def take(self) -> bool:
        """Run the callback on one waiting message, and return whether there was one."""
        subscription = self._subscription
        received = subscription.handle.take_message(subscription.msg_type, subscription.raw)
        if received:
            self._callback(received[0])
        return bool(received)

    def take_all(self) -> None:
        """Run the callback on every waiting message.

        A timer calls this to see all messages so far, whatever order the executor uses.
        """
        while self.take():
            pass


class LockstepReader(EagerReader):
    """A reader that bypasses the executor, for replies that are due within microseconds.

    With idle cores it polls, because waking up costs more than an env step. On a busy machine, a
    thread that wakes on another core must queue for that core, so both nodes sleep on the same one.
    """

    def __init__(self, node: GraphNode, subscription: Subscription) -> None:
        super().__init__(subscription)
        node.leave_to_owner(subscription)
        self._node, cores = node, sorted(os.sched_getaffinity(0))
        self._shared_core = cores[crc32(node.get_namespace().encode()) % len(cores)]
        self._busy, self._placed = False, (-1, os.SCHED_OTHER)
        self._next_spin = self._next_poll = self._back_off = 0.0
        self._arrival = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, node.context.handle)
        node.cleanup.callback(self._arrival.destroy_when_not_in_use)

    def spin_once(self) -> None:
        """Take the next message, or run the node's other callbacks if they are due."""
        if (now := time.monotonic()) >= self._next_spin:
            self._next_spin, self._busy = now + SPIN_EVERY, self._back_off >= BUSY
            self._place_dds_threads()
            self._node.spin_once(0.0)
        elif now < self._next_poll or not self._poll(now):
            self._sleep()
            self.take()

    def _poll(self, start: float) -> bool:
        while (now := time.monotonic()) < start + PATIENCE:
            if self.take():
                self._back_off *= EASE
                return True
            os.sched_yield()
        if now > start + 4 * PATIENCE:  # another program took the core
            self._back_off = min(max(4 * self._back_off, PATIENCE), MAX_BACK_OFF)
            self._next_poll = now + self._back_off
        return False

    def _sleep(self) -> None:
        """Wait for a message, on the shared core if the machine is busy.

        Only the wait is pinned to that core: the task and the learner can still use every core.
        """
        self._arrival.clear_entities()
        self._arrival.add_subscription(self._subscription.handle)
        cores = os.sched_getaffinity(0)
        if self._busy and self._shared_core in cores:
            os.sched_setaffinity(0, {self._shared_core})
        try:
            self._arrival.wait(to_ns(SPIN_EVERY))
        finally:
            os.sched_setaffinity(0, cores)

    def _place_dds_threads(self) -> None:
        """Pin the DDS threads to the core on which this thread waits.

        Unless the machine is busy, they run as batch threads, so that they run during a poll and do
        not preempt a step.
        """
        policy = os.SCHED_OTHER if self._busy else os.SCHED_BATCH
        core = self._shared_core if self._busy else psutil.Process(get_native_id()).cpu_num()
        if (core, policy) != self._placed and os.sched_getscheduler(0) == os.SCHED_OTHER:
            self._placed = core, policy
            for thread in self._node.dds_threads & thread_ids():
                with suppress(OSError):  # the thread has ended, or a sandbox forbids this
                    os.sched_setscheduler(thread, policy, os.sched_param(0))
                    os.sched_setaffinity(thread, {core})
