"""One node's view of the other: whether it is still there, and the last words between them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rclpy.duration import Duration

from dt_rl_core.records import Ending, Outcome
from dt_rl_core.ros import messages
from dt_rl_core.ros.graph import Spinner
from dt_rl_msgs import msg

ANSWER_TIME = 3.0  # seconds that a living peer gets to show up, or to answer a goodbye
LOOK_EVERY = 0.25


class Peer:
    """The node called `name`, which publishes `topic` for as long as it lives."""

    def __init__(self, spinner: Spinner, own_id: str, name: str, topic: str) -> None:
        self.id = ""
        self.ending: Ending | None = None
        self.final_timing: msg.Timing | None = None
        self.died = False
        self._spinner, self._own_id, self._name = spinner, own_id, name
        self._topic = spinner.node.resolve_topic_name(topic)
        self._publishers: set[bytes] = set()
        self._engaged = False
        self._next_look = 0.0
        self._goodbye = spinner.node.create_publisher(msg.RunEnd, "run_end", messages.GOODBYES)
        spinner.node.create_subscription(msg.RunEnd, "run_end", self._on_goodbye, messages.GOODBYES)

    def meet(self, peer_id: str, *, engaged: bool = True) -> None:
        """`engaged` is whether the peer knows us too, and so will answer a goodbye."""
        if not self.id:
            self.id, self._publishers = peer_id, self._present()
            self._next_look = time.monotonic() + (0 if self._publishers else ANSWER_TIME)
        self._engaged = engaged

    def watch(self) -> None:
        """Sets `ending` if the peer has left the graph without a word. Cheap to call often."""
        if self.ending or not self.id or time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + LOOK_EVERY
        # A publisher that comes later is not the peer, and must not stand in for it.
        present = self._present()
        self._publishers = self._publishers & present if self._publishers else present
        if not self._publishers:
            self._await_goodbye(LOOK_EVERY)

    def part(self, ending: Ending, timing: msg.Timing | None = None) -> Ending:
        """Says goodbye, and returns how the run ended for both.

        A launcher interrupts one node when the other dies: no answer tells that from a Ctrl-C.
        """
        self._goodbye.publish(messages.end_message(self._own_id, ending, timing))
        if self._engaged:
            self._await_goodbye(ANSWER_TIME)
        if not self.died:
            self._goodbye.wait_for_all_acked(Duration(seconds=1))
        return self.ending if self.ending and ending.outcome is Outcome.INTERRUPTED else ending

    @contextmanager
    def parting_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.part(Ending(Outcome.FAILED, str(error)))
            raise

    def _await_goodbye(self, seconds: float) -> None:
        if not self._spinner.spin_for(seconds, lambda: self.ending):
            self.died = True
            self.ending = Ending(
                Outcome.FAILED, f"the {self._name} node died, or no longer answers"
            )

    def _present(self) -> set[bytes]:
        found = self._spinner.node.get_publishers_info_by_topic(self._topic)
        return {bytes(publisher.endpoint_gid) for publisher in found}

    def _on_goodbye(self, message: msg.RunEnd) -> None:
        if self.id and message.sender == self.id:
            self.ending, self.final_timing = messages.read_ending(message), message.timing
