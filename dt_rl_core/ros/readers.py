"""Taking a subscription's messages sooner than the executor would deliver them."""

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

PATIENCE = 0.0005  # seconds of polling before we sleep after all
MAX_BACK_OFF = 0.25  # seconds without polling, when it keeps costing us the processor
BUSY = 0.02  # a back-off this long shows that other programs want the cores
EASE = 0.99  # of the back-off, for each poll that succeeds
SPIN_EVERY = 0.01  # the node's other callbacks wait no longer than this


class EagerReader:
    """Takes a subscription's messages on request."""

    def __init__(self, subscription: Subscription) -> None:
        self._subscription, self._callback = subscription, subscription.callback

    def take(self) -> bool:
        """Runs the callback on a message that is already here, if there is one."""
        subscription = self._subscription
        taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
        if taken:
            self._callback(taken[0])
        return bool(taken)

    def take_all(self) -> None:
        """For a timer that must see every message so far, whatever the executor's order."""
        while self.take():
            pass


class LockstepReader(EagerReader):
    """Waits for an answer that is due within microseconds. The executor no longer serves it.

    With cores to spare it polls, since waking up costs more than the step. On a busy machine a
    wake-up on another core waits for a turn there, so both nodes sleep on the same core.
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
        """Takes the next message, or gives the node's other callbacks their turn."""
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
        """Only the wait is bound to a core: the task and the learner keep all of theirs."""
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
        """On the core where we wait. As batch threads they run during a poll, and not a step."""
        policy = os.SCHED_OTHER if self._busy else os.SCHED_BATCH
        core = self._shared_core if self._busy else psutil.Process(get_native_id()).cpu_num()
        if (core, policy) != self._placed and os.sched_getscheduler(0) == os.SCHED_OTHER:
            self._placed = core, policy
            for thread in self._node.dds_threads & thread_ids():
                with suppress(OSError):  # it has just ended, or a sandbox forbids this
                    os.sched_setscheduler(thread, policy, os.sched_param(0))
                    os.sched_setaffinity(thread, {core})
