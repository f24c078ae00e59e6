"""Opens rqt_plot on a run's reward and episode return, once those topics exist."""

import signal
import sys
import time

from dt_rl_core.process import STOP_SIGNALS

CURVES = {"reward": "reward", "episode": "episode_return"}  # topic: field


def main() -> int:
    """Shows the plots until it is stopped."""
    for number in STOP_SIGNALS:  # a plot has nothing to save
        signal.signal(number, lambda *_: sys.exit(0))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    import rclpy
    from rclpy.signals import SignalHandlerOptions
    from rqt_plot.main import main as rqt_plot

    from dt_rl_core.ros.profile import dds_profile

    # rqt_plot looks for a topic once, before a new process would have discovered it. In this
    # process it inherits our context, and with it all that we have waited for.
    with dds_profile(shared_memory=False):
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = rclpy.create_node("plot")
    curves = {node.resolve_topic_name(topic): field for topic, field in CURVES.items()}
    while not all(map(node.count_publishers, curves)):
        time.sleep(0.1)
    sys.argv[1:] = ["--empty", *(f"{topic}/{field}" for topic, field in curves.items())]
    return rqt_plot()


if __name__ == "__main__":
    sys.exit(main())
