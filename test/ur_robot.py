"""A stand-in for a UR5's control box, to which ur_robot_driver's hardware plugin can connect.

It serves RTDE, the primary port and the dashboard on loopback, and runs the equivalent of the
External Control program. It reads an operator's actions from standard input, one a line, and writes
the arm's true motion to the file that its argument names.

The protocols and the program follow the client library. The rest is assumed, not measured: a pause
or a protective stop ramps the speed scaling to zero and keeps the program's last command, the
receive timeout does not run during a pause, and the speed slider scales every motion.
"""

import os
import select
import socket
import struct
import sys
import time
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

import numpy as np

HOST, DASHBOARD, PRIMARY, RTDE = "127.0.0.1", 29999, 30001, 30004
REVERSE, SCRIPT_SENDER, TRAJECTORY, SCRIPT_COMMAND = 50001, 50002, 50003, 50004
PERIOD, VERSION = 0.008, (3, 15, 8, 0)  # a CB3
START = [1.58724391, -2.4, 1.5, -0.71790582, 1.63685572, 1.00910473]
DH_D = [0.089159, 0, 0, 0.10915, 0.09465, 0.0823]
DH_A = [0, -0.425, -0.39225, 0, 0, 0]
DH_ALPHA = [np.pi / 2, 0, 0, np.pi / 2, -np.pi / 2, 0]
SERVOJ, SPEEDJ = 1, 2  # the control modes that move the arm
ACCELERATION, BRAKING = 40.0, 4.0  # rad/s², under a command and without one
SERVO_LAG, PAUSE_RAMP = 0.03, 0.1  # seconds
NOISE = 1e-5  # rad
COMMAND = struct.Struct(">8i")  # the receive timeout in ms, six values in millionths, the mode

# RTDE's types, with their struct formats and their fields. Any other field is a double.
TYPES = {
    "VECTOR6D": (
        "6d",
        "actual_q actual_qd actual_current actual_TCP_force actual_TCP_pose target_TCP_pose "
        "tcp_offset",
    ),
    "UINT64": ("Q", "actual_digital_input_bits actual_digital_output_bits"),
    "UINT32": (
        "I",
        "runtime_state robot_status_bits safety_status_bits analog_io_types tool_mode "
        "tool_analog_input_types speed_slider_mask",
    ),
    "INT32": ("i", "robot_mode safety_mode tool_output_voltage"),
    "UINT8": (
        "B",
        "standard_digital_output_mask standard_digital_output configurable_digital_output_mask "
        "configurable_digital_output tool_digital_output_mask tool_digital_output "
        "standard_analog_output_mask standard_analog_output_type",
    ),
}
FIELDS = {name: (kind, code) for kind, (code, names) in TYPES.items() for name in names.split()}
DOUBLE = "DOUBLE", "d"


class Runtime(IntEnum):
    STOPPED = 1
    PLAYING = 2
    PAUSING = 3
    PAUSED = 4
    RESUMING = 5


def receive(connection):
    """Return the bytes that have arrived, or None if the other side has closed the connection."""
    try:
        return connection.recv(65536, socket.MSG_DONTWAIT) or None
    except BlockingIOError:
        return b""
    except OSError:
        return None


def tcp_pose(angles, tool_length):
    """Return the TCP's position and rotation vector in the frame `base`."""
    frame = np.eye(4)
    for angle, d, a, alpha in zip(angles, DH_D, DH_A, DH_ALPHA, strict=True):
        c, s, ca, sa = np.cos(angle), np.sin(angle), np.cos(alpha), np.sin(alpha)
        link = [[c, -s * ca, s * sa, a * c], [s, c * ca, -c * sa, a * s], [0, sa, ca, d]]
        frame = frame @ [*link, [0, 0, 0, 1]]
    turn = frame[:3, :3]
    axis = (turn - turn.T)[[2, 0, 1], [1, 2, 0]]
    length = np.linalg.norm(axis)
    rotation = axis * np.arctan2(length, turn.trace() - 1) / max(length, 1e-12)
    return [*(frame[:3, 3] + tool_length * turn[:, 2]), *rotation]


def primary_messages():
    """Return the version, the kinematics and the configuration, which the driver waits for."""
    version = struct.pack(">QbBB9s2B2i", 0, -2, 3, 9, b"URControl", *VERSION)
    kinematics = struct.pack(">6I24dI", *[0] * 12, *DH_A, *DH_D, *DH_ALPHA, 0)
    limits = [-2 * np.pi, 2 * np.pi] * 6 + [np.pi, ACCELERATION] * 6 + [0] * 5
    configuration = struct.pack(">53d4i", *limits, *DH_A, *DH_D, *DH_ALPHA, *[0] * 6, 0, 0, 1, 0)

    def framed(kind, body):
        return struct.pack(">IB", 5 + len(body), kind) + body

    return framed(20, version) + framed(16, framed(5, kinematics) + framed(6, configuration))


class RtdeClient:
    """Answers one client's requests, and sends it the fields that it has asked for."""

    def __init__(self, connection):
        self.connection, self.is_open = connection, True
        self._unread, self._outputs, self._started = b"", [], False

    def answer(self):
        data = receive(self.connection)
        self.is_open = data is not None
        self._unread += data or b""
        while len(self._unread) >= max(3, size := int.from_bytes(self._unread[:2], "big")):
            request, self._unread = self._unread[:size], self._unread[size:]
            self._on_request(chr(request[2]), request[3:])

    def publish(self, values):
        if self._started:
            body = b"\1"
            for name in self._outputs:
                code = FIELDS.get(name, DOUBLE)[1]
                numbers = values.get(name, [0] * 6) if code == "6d" else [values.get(name, 0)]
                body += struct.pack(f">{code}", *numbers)
            self._send("U", body)

    def _on_request(self, kind, body):
        if kind == "v":
            self._send(kind, struct.pack(">4I", *VERSION))
        elif kind in "OI":  # the recipe of outputs, which starts with a rate, or that of inputs
            names = body[8 if kind == "O" else 0 :].decode().strip(",").split(",")
            self._outputs = names if kind == "O" else self._outputs
            self._send(kind, b"\1" + ",".join(FIELDS.get(n, DOUBLE)[0] for n in names).encode())
        elif kind in "VSP":  # the protocol's version, start, and pause
            self._started = kind == "S"
            self._send(kind, b"\1")

    def _send(self, kind, body):
        with suppress(OSError):
            self.connection.sendall(struct.pack(">HB", 3 + len(body), ord(kind)) + body)


def answer_dashboard(connection, robot):
    """Answer the requests with which the driver's dashboard client connects and stops a program."""
    for request in (receive(connection) or b"").decode().splitlines():
        if request == "stop":
            robot.stop()
        answers = {
            "PolyscopeVersion": f"URSoftware {'.'.join(map(str, VERSION))} (stand-in)",
            "programState": f"{robot.runtime.name} external_control.urp",
            "stop": "Stopped",
        }
        connection.sendall(f"{answers.get(request, 'could not understand')}\n".encode())


class Program:
    """External Control: follows the driver's commands, and ends if they stop coming."""

    def __init__(self):
        with socket.create_connection((HOST, SCRIPT_SENDER)) as sender:
            sender.sendall(b"request_program\n")
            sender.settimeout(0.05)
            with suppress(TimeoutError):
                while sender.recv(65536):
                    pass
        ports = TRAJECTORY, SCRIPT_COMMAND, REVERSE
        self._sockets = [socket.create_connection((HOST, port)) for port in ports]
        self.mode, self.values = 0, np.zeros(6)
        self._unread, self._timeout, self.silence = b"", np.inf, 0.0

    def read(self, is_timed):
        """Take the newest command, and return whether the program goes on."""
        self._unread += receive(self._sockets[-1]) or b""
        self.silence += PERIOD * is_timed
        while len(self._unread) >= COMMAND.size:
            milliseconds, *values, self.mode = COMMAND.unpack_from(self._unread)
            self._unread, self.silence = self._unread[COMMAND.size :], 0.0
            self._timeout, self.values = milliseconds / 1000 or np.inf, np.array(values) / 1e6
        return self.silence <= self._timeout and self.mode >= 0

    def close(self):
        for connection in self._sockets:
            connection.close()


class Robot:
    def __init__(self):
        self.angles, self.speeds = np.array(START), np.zeros(6)
        self.runtime, self.program, self.is_ending = Runtime.STOPPED, None, False
        self.scaling, self.fraction, self.tool_length = 0.0, 1.0, 0.0
        self.is_locked, self.sends_data = False, True
        self._random = np.random.default_rng(0)

    def step(self):
        if self.program and not self.program.read(self.runtime is Runtime.PLAYING):
            self.is_ending = True
        self._ramp_scaling()
        wanted, acceleration = np.zeros(6), BRAKING
        if self.program and not self.is_ending and self.program.mode in (SERVOJ, SPEEDJ):
            wanted, acceleration = self.program.values, ACCELERATION
            if self.program.mode == SERVOJ:
                if self.program.silence:  # the program extrapolates a missing setpoint
                    self.program.values = wanted = wanted + self.speeds * PERIOD
                wanted = np.clip((wanted - self.angles) / SERVO_LAG, -np.pi, np.pi)
        change = self.scaling * self.fraction * wanted - self.speeds
        self.speeds += np.clip(change, -acceleration * PERIOD, acceleration * PERIOD)
        self.angles += self.speeds * PERIOD
        if self.is_ending and not self.speeds.any():  # the program brakes first, and then ends
            self.stop()

    def fields(self):
        pose = tcp_pose(self.angles, self.tool_length)
        return {
            "timestamp": 100 + time.monotonic(),
            "actual_q": self.angles + self._random.normal(0, NOISE, 6),
            "actual_qd": self.speeds,
            "actual_TCP_pose": pose,
            "target_TCP_pose": pose,
            "speed_scaling": self.scaling,
            "target_speed_fraction": self.fraction,
            "runtime_state": self.runtime,
            "robot_mode": 7,
            "safety_mode": 3 if self.is_locked else 1,
        }

    def _ramp_scaling(self):
        if self.runtime is Runtime.PAUSING:
            self.scaling = max(self.scaling - PERIOD / PAUSE_RAMP, 0.0)
            self.runtime = self.runtime if self.scaling else Runtime.PAUSED
        elif self.runtime is Runtime.RESUMING:
            self.scaling = min(self.scaling + PERIOD / PAUSE_RAMP, 1.0)
            self.runtime = self.runtime if self.scaling < 1 else Runtime.PLAYING

    # The operator's actions.

    def play(self):
        if self.is_locked:
            return
        if not self.program:
            self.program, self.runtime, self.scaling = Program(), Runtime.PLAYING, 1.0
        elif self.runtime is Runtime.PAUSED:
            self.runtime = Runtime.RESUMING

    def pause(self):
        if self.program:
            self.runtime = Runtime.PAUSING

    def stop(self):
        if self.program:
            self.program.close()
        self.runtime, self.program, self.is_ending, self.scaling = Runtime.STOPPED, None, False, 0.0

    def protective_stop(self):
        self.is_locked = True
        self.pause()

    def unlock(self):
        self.is_locked = False

    def slider(self, percent):
        self.fraction = float(percent) / 100

    def tool(self, length):
        self.tool_length = float(length)

    def jog(self, joint, angle):
        self.angles[int(joint)] += float(angle)

    def cut_data(self):
        self.sends_data = False

    def restore_data(self):
        self.sends_data = True

    def cut_commands(self):
        self.is_ending = bool(self.program)


def main(log_file):
    servers = {port: socket.create_server((HOST, port)) for port in (DASHBOARD, PRIMARY, RTDE)}
    robot, rtde, primary, dashboard, messages = Robot(), [], [], [], primary_messages()
    with suppress(PermissionError):  # a real robot does not wait for the driver's host
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(60))
    due = next_state = time.monotonic()
    with log_file.open("w", buffering=1) as log, open(0, "rb", buffering=0) as operator:
        print("listening", flush=True)
        while True:
            for ready in select.select([operator, *servers.values()], [], [], 0)[0]:
                if ready is operator:
                    if not (words := operator.readline().decode().split()):
                        return
                    getattr(robot, words[0])(*words[1:])
                elif ready is servers[RTDE]:
                    connection = ready.accept()[0]
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    rtde.append(RtdeClient(connection))
                elif ready is servers[DASHBOARD]:
                    dashboard.append(ready.accept()[0])
                    dashboard[-1].sendall(b"Connected: Universal Robots Dashboard Server\n")
                else:
                    primary.append(ready.accept()[0])
            for connection in dashboard:
                answer_dashboard(connection, robot)
            robot.step()
            fields, rtde = robot.fields(), [client for client in rtde if client.is_open]
            for client in rtde:
                client.answer()
                if robot.sends_data:
                    client.publish(fields)
            if due >= next_state:
                next_state = due + 0.1
                for connection in primary:
                    with suppress(OSError):
                        connection.send(messages, socket.MSG_DONTWAIT)
            row = time.monotonic(), robot.runtime, *robot.angles, *robot.speeds
            print(*(f"{value:.5f}" for value in row), file=log)
            # After a stall of this process, do not catch up: that would use up the receive timeout.
            due = max(due + PERIOD, time.monotonic())
            time.sleep(max(due - time.monotonic(), 0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
