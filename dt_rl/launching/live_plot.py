"""Show a window with one rqt_plot plot per topic.

Arguments: the topics, separated by commas, and then the ROS arguments.
"""

import os
import signal
import sys
import threading
import time
import warnings

from dt_rl_core.process import STOP_SIGNALS

# topic: (field to plot, seconds shown)
CURVES = {
    "reward": ("reward", 10),
    "episode": ("episode_return", 120),
    "success": ("success_rate", 120),
    "timing": ("latency_p99", 120),
}
WIDTH, HEIGHT = 1000, 300  # pixels per plot


def main() -> int:
    """Show the plots until the window is closed or the process is stopped."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))  # a plot has nothing to save
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    import matplotlib
    import rclpy
    from python_qt_binding.QtWidgets import QApplication, QVBoxLayout, QWidget
    from rclpy.signals import SignalHandlerOptions
    from rqt_plot.data_plot import DataPlot
    from rqt_plot.plot_widget import PlotWidget

    from dt_rl_core.ros.profile import dds_profile

    with dds_profile(shared_memory=False):
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = rclpy.create_node("plot")
    curves = {node.resolve_topic_name(topic): CURVES[topic] for topic in sys.argv[1].split(",")}
    while not all(map(node.count_publishers, curves)):  # rqt_plot looks for a topic only once
        time.sleep(0.1)

    warnings.filterwarnings("ignore", "Attempting to set identical")  # at a curve's first point
    matplotlib.rcParams["axes.formatter.limits"] = (-2, 4)  # longer labels are cut off
    application, window = QApplication([]), QWidget()
    layout = QVBoxLayout(window)
    for topic, (field, seconds) in curves.items():
        widget = PlotWidget(node, initial_topics=[f"{topic}/{field}"])
        plot = DataPlot(widget)
        widget.switch_data_plot_widget(plot)
        plot.set_autoscale(x=False)
        plot.set_xlim([0, seconds])  # last, since drawing an empty plot sets it to one second
        layout.addWidget(widget)
    window.setWindowTitle(f"dt_rl in {node.get_namespace()}")
    window.resize(WIDTH, HEIGHT * min(len(curves), 3))
    window.show()
    threading.Thread(target=rclpy.spin, args=(node,), daemon=True).start()
    return application.exec_()


if __name__ == "__main__":
    sys.exit(main())
