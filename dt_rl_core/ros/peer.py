"""Track whether the other node of a run is alive, and exchange `run_end` messages with it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rclpy.duration import Duration

from dt_rl_core.records import RunResult, RunStatus
from dt_rl_core.ros import messages
from dt_rl_core.ros.node import GraphNode
from dt_rl_msgs import msg

ANSWER_TIME = 3.0  # seconds that a live peer may take to appear on the graph
# seconds that a peer on the graph may take to answer `run_end`, as in a slow reset
BUSY_TIME = 45.0
LOOK_EVERY = 0.25


class Peer:
    """The other node, called `name`. It counts as alive while it has a publisher on `topic`."""

    def __init__(self, node: GraphNode, own_id: str, name: str, topic: str) -> None:
        self.id = ""
        self.result: RunResult | None = None
        self.final_timing: msg.Timing | None = None
        self.died = False
        self._node, self._own_id, self._name = node, own_id, name
        self._topic = node.resolve_topic_name(topic)
        self._publishers: set[bytes] = set()
        self._engaged = False
        self._next_look = 0.0
        self._end_messages = node.create_publisher(msg.RunEnd, "run_end", messages.END_MESSAGES)
        node.create_subscription(msg.RunEnd, "run_end", self._on_end_message, messages.END_MESSAGES)

    def connect(self, peer_id: str, *, engaged: bool = True) -> None:
        """Start tracking the peer with this id.

        `engaged` means that the peer knows this node too, and so will answer a `run_end` message.
        """
        if not self.id:
            self.id, self._publishers = peer_id, self._present()
            self._next_look = time.monotonic() + (0 if self._publishers else ANSWER_TIME)
        self._engaged = engaged

    def watch(self) -> None:
        """Set `result` if the peer has left the graph without `run_end`. Cheap to call often."""
        if self.result or not self.id or time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + LOOK_EVERY
        # Track only the original publishers, so that a newer node is not mistaken for the peer.
        present = self._present()
        self._publishers = self._publishers & present if self._publishers else present
        if not self._publishers:
            self._await_end_message(LOOK_EVERY)

    def disconnect(self, result: RunResult, timing: msg.Timing | None = None) -> RunResult:
        """Publish `run_end`, wait for the peer's, and return the run's final result.

        A launcher interrupts one node when the other dies. A missing answer is what distinguishes
        that case from a Ctrl-C.
        """
        self._end_messages.publish(messages.end_message(self._own_id, result, timing))
        if self._engaged:
            self._node.spin_for(BUSY_TIME, lambda: self.result or not self._present())
            self._await_end_message(LOOK_EVERY if self._publishers else ANSWER_TIME)
        if not self.died:
            self._end_messages.wait_for_all_acked(Duration(seconds=1))
        return self.result if self.result and result.outcome is RunStatus.INTERRUPTED else result

    @contextmanager
    def disconnecting_on_error(self) -> Iterator[None]:
        """Report any exception in the block to the peer as a failed run, and re-raise it."""
        try:
            yield
        except Exception as error:
            self.disconnect(RunResult(RunStatus.FAILED, str(error)))
            raise

    def _await_end_message(self, seconds: float) -> None:
        if not self._node.spin_for(seconds, lambda: self.result):
            self.died = True
            self.result = RunResult(
                RunStatus.FAILED, f"the {self._name} node died, or no longer answers"
            )

    def _present(self) -> set[bytes]:
        found = self._node.get_publishers_info_by_topic(self._topic)
        return {bytes(publisher.endpoint_gid) for publisher in found}

    def _on_end_message(self, message: msg.RunEnd) -> None:
        if self.id and message.sender == self.id:
            self.result, self.final_timing = messages.read_result(message), message.timing
