"""The nodes on the platforms that users have: Fast DDS and its settings, ROS, and rtprio limits."""

import os
import socket
import sys
from pathlib import Path

import psutil
import pytest

from dt_rl_core import priority
from dt_rl_core.process import ros_is_from_pip
from dt_rl_core.ros.discovery import stop_discovery
from dt_rl_core.ros.node import GraphNode
from robot_rig import MODULES, Probe, deployed, pushing_run
from support import PATIENCE, wait_for

SERVER = """<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors><transport_descriptor>
    <transport_id>udp</transport_id><type>UDPv4</type>
    <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
  </transport_descriptor></transport_descriptors>
  <participant profile_name="server" is_default_profile="true"><rtps>
    <useBuiltinTransports>false</useBuiltinTransports>
    <userTransports><transport_id>udp</transport_id></userTransports>
    <prefix>44.53.00.5f.45.50.52.4f.53.49.4d.41</prefix>
    <builtin>
      <discovery_config><discoveryProtocol>SERVER</discoveryProtocol></discovery_config>
      <metatrafficUnicastLocatorList>
        <locator><udpv4><address>127.0.0.1</address><port>{port}</port></udpv4></locator>
      </metatrafficUnicastLocatorList>
    </builtin>
  </rtps></participant>
</profiles>"""
PLAIN_NODE = """
import rclpy, std_msgs.msg, sys
rclpy.init()
node = rclpy.create_node(sys.argv[1])
node.create_publisher(std_msgs.msg.Empty, sys.argv[1], 1)
rclpy.spin(node)
"""
OUR_NODE = """
from dt_rl_core.ros.node import GraphNode
with GraphNode("ours", []) as node:
    print("started", flush=True)
    print("sees it:", node.spin_for(20, lambda: node.get_publishers_info_by_topic("/other")))
"""
# Without `stop_discovery`, one of these nodes hangs in about one run in four.
LEAVING_TOGETHER = """
import multiprocessing, time
from std_msgs.msg import Empty
from dt_rl_core.ros.node import GraphNode

def leave(together, topics):
    for _ in range(20):
        with GraphNode("leaving", [], spins=False) as node:
            for topic in range(topics):
                node.create_publisher(Empty, f"topic_{topic}", 1)
            time.sleep(0.12)
            together.wait()

together = multiprocessing.Barrier(6)
nodes = [multiprocessing.Process(target=leave, args=(together, 10 * n)) for n in range(6)]
for node in nodes:
    node.start()
for node in nodes:
    node.join()
    assert node.exitcode == 0
"""
# Linux's answer under `rtprio 49`. A test may not be able to set the real limit.
RTPRIO_49 = """
import os
def limited(pid, policy, parameters, unlimited=os.sched_setscheduler):
    if parameters.sched_priority > 49:
        raise PermissionError
    unlimited(pid, policy, parameters)
os.sched_setscheduler = limited
"""
PYTHON = Path(sys.executable)


def with_path(folder):
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(folder).absolute()), *sys.path])}


def test_behind_a_discovery_server_a_node_sees_publishers_that_it_does_not_listen_to(start):
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    Path("server.xml").write_text(SERVER.format(port=port))
    server = os.environ | {"FASTRTPS_DEFAULT_PROFILES_FILE": "server.xml"}
    server["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SYSTEM_DEFAULT"  # its profile keeps it on loopback
    client = os.environ | {"ROS_DISCOVERY_SERVER": f"127.0.0.1:{port}", "ROS_SUPER_CLIENT": "False"}
    start(PYTHON, "-c", PLAIN_NODE, "server", env=server)
    start(PYTHON, "-c", PLAIN_NODE, "other", env=client)
    start(PYTHON, "-c", OUR_NODE, env=client).says("sees it: True")


@pytest.mark.no_motion
def test_nodes_that_leave_the_graph_together_all_exit(start):
    assert start(PYTHON, "-c", LEAVING_TOGETHER).ends() == 0


@pytest.mark.no_motion
@pytest.mark.skipif(not ros_is_from_pip(), reason="only pip's Fast DDS needs it")
def test_a_node_that_has_stopped_discovery_gets_no_more_callbacks(start, node, namespace):
    with GraphNode("stopped", []) as stopped:
        stop_discovery(stopped)
        start(PYTHON, "-c", PLAIN_NODE, "other", "--ros-args", "-r", f"__ns:={namespace}")
        assert node.spin_for(PATIENCE, lambda: node.count_publishers(f"{namespace}/other"))
        assert not stopped.spin_for(0.5, lambda: stopped.count_publishers(f"{namespace}/other"))


def test_a_profile_variable_that_jazzy_does_not_read_leaves_shared_memory_off(start):
    variables = os.environ | {"FASTDDS_DEFAULT_PROFILES_FILE": "mine.xml"}
    ours = start(PYTHON, "-c", OUR_NODE, env=variables)
    ours.says("started")
    mapped = [region.path for region in psutil.Process(ours.popen.pid).memory_maps()]
    assert not [path for path in mapped if path.startswith("/dev/shm/fastrtps")]


@pytest.mark.parametrize(
    "words", [("dt_rl_env.guard_node",), ("dt_rl", "call", "/resume")], ids=["node", "command"]
)
def test_a_ros_after_jazzy_is_refused_by_name(start, words):
    """The installed rclpy, under a prefix that gives it Kilted's version."""
    import rclpy

    Path("kilted/share/rclpy").mkdir(parents=True)
    Path("kilted/share/rclpy/package.xml").write_text("<package><version>9.1.2</version></package>")
    Path("kilted/rclpy").symlink_to(Path(rclpy.__file__).parent)
    process = start(*words, env=with_path("kilted"))
    process.says("version 9.1.2, and dt_rl runs only on ROS 2 Jazzy")
    assert process.ends() == 2


@pytest.mark.skipif(not priority.is_allowed(), reason=priority.HOW_TO_ALLOW)
@pytest.mark.parametrize("leader", ["agent", "policy"])
def test_no_node_takes_priority_where_a_real_driver_would_get_none(start, node, namespace, leader):
    Path("limit").mkdir()
    Path("limit/sitecustomize.py").write_text(RTPRIO_49)
    limited = with_path("limit")
    simulator = start(
        "dt_rl_env.ur5_sim_node", "--ros-args", "-r", f"__ns:={namespace}", env=limited
    )
    words = pushing_run("run") if leader == "agent" else deployed(pushing_run("run"))
    driver = ("robot:=external", f"driver_namespace:={namespace}/simulated_driver")
    run = start(*words, *driver, f"namespace:={namespace}", env=limited)
    Probe(node).get_moving(0.49)
    module = MODULES["agent"] if leader == "agent" else "dt_rl_agent.policy_node"
    nodes = map(run.child, (module, MODULES["env"], MODULES["guard"]))
    assert [os.sched_getparam(child.pid).sched_priority for child in nodes] == [0, 0, 0]
    run.says(f"{leader}: the rtprio limit is under 50")
    wait_for(lambda: os.sched_getparam(simulator.popen.pid).sched_priority == priority.SIMULATOR)
