"""The `cameras` of an arm's robot file, and a camera's frames as a driver delivers them."""

from io import BytesIO
from math import inf
from operator import sub
from typing import NamedTuple

import numpy as np
from PIL import Image
from pydantic import field_validator

from dt_rl_core.settings.fields import SettingsModel, setting
from dt_rl_core.settings.run import ros_name
from dt_rl_env.robots.commands import Vector
from dt_rl_env.spaces import MAX_SIDE, MIN_SIDE

MAX_CAMERAS = 4
MAX_PIXELS = 4096 * 4096  # in a frame as the camera sends it
# For each encoding of sensor_msgs/Image: Pillow's mode, its raw mode, and the bytes of a pixel.
ENCODINGS = {
    "rgb8": ("RGB", "RGB", 3),
    "bgr8": ("RGB", "BGR", 3),
    "8UC3": ("RGB", "BGR", 3),  # as OpenCV has it
    "rgba8": ("RGB", "RGBX", 4),
    "bgra8": ("RGB", "BGRX", 4),
    "mono8": ("L", "L", 1),
    "8UC1": ("L", "L", 1),
}
# The encodings in which two pixels share a colour, and which of their bytes are Y, U and V.
PAIRED = dict.fromkeys(("yuv422", "uyvy"), (1, 0, 2)) | dict.fromkeys(
    ("yuv422_yuy2", "yuyv"), (0, 1, 3)
)
FROZEN_TIME = 1.0  # seconds for which a frame may repeat exactly while the robot moves
FROZEN_MOTION = 0.02  # rad or m


class CameraConfig(SettingsModel):
    """The topic that supplies one entry of `state.images`, and where a simulated camera sits."""

    topic: str = setting(..., "The topic of the sensor_msgs/Image or CompressedImage.")
    size: tuple[int, ...] = setting(
        ...,
        f"The height and the width that a task gets, each {MIN_SIDE} to {MAX_SIDE}.",
        unit="pixels",
    )
    crop: tuple[int, ...] = setting(
        (),
        "The left, top, width and height of the part of the camera's frame to use. By default it "
        "is the largest part in the middle that has the shape of size.",
        unit="pixels",
    )
    timeout: float = setting(0.3, "A frame older than this is a fault.", unit="s", gt=0, le=60)
    link: str = setting("", "The URDF link that carries the simulated camera; by default the root.")
    xyz: tuple[float, ...] = setting(
        (0.0, 0.0, 0.0), "The simulated camera's position on its link.", unit="m"
    )
    rpy: tuple[float, ...] = setting(
        (0.0, 0.0, 0.0),
        "The simulated camera's roll, pitch and yaw on its link. It looks along z, with x to the "
        "right and y down.",
        unit="rad",
    )
    fov: float = setting(
        1.0,
        "The simulated camera's vertical field of view, after the crop.",
        unit="rad",
        ge=0.05,
        le=3,
    )
    rate: float = setting(
        30.0, "The rate at which the simulated driver publishes frames.", unit="Hz", ge=1, le=100
    )

    _is_ros_name = field_validator("topic")(ros_name)

    @field_validator("size")
    @classmethod
    def _is_a_size(cls, size: tuple[int, ...]) -> tuple[int, ...]:
        if len(size) != 2 or not MIN_SIDE <= min(size) <= max(size) <= MAX_SIDE:
            raise ValueError(f"must be a height and a width of {MIN_SIDE} to {MAX_SIDE} pixels")
        return size

    @field_validator("crop")
    @classmethod
    def _is_a_crop(cls, crop: tuple[int, ...]) -> tuple[int, ...]:
        if crop and (len(crop) != 4 or min(crop) < 0 or min(crop[2:]) < 1):
            raise ValueError("must be the left, top, width and height in pixels")
        return crop

    @field_validator("xyz", "rpy")
    @classmethod
    def _is_three_numbers(cls, numbers: tuple[float, ...]) -> tuple[float, ...]:
        if len(numbers) != 3 or max(map(abs, numbers)) > 7:
            raise ValueError("must be three numbers, in metres or radians")
        return numbers

    def fitted(self, picture: Image.Image) -> np.ndarray:
        """Return a picture as a task gets it: cropped, resized, and in RGB."""
        (height, width), (wide, high) = self.size, picture.size
        scale = min(wide / width, high / height)
        left, top = (wide - scale * width) / 2, (high - scale * height) / 2
        box = left, top, wide - left, high - top
        if self.crop:
            left, top, across, down = self.crop
            box = left, top, left + across, top + down
            if box[2] > wide or box[3] > high:
                raise ValueError(f"its frame of {wide} × {high} is too small for its crop")
        return np.array(picture.resize((width, height), Image.Resampling.BOX, box).convert("RGB"))


def raw_picture(encoding: str, width: int, height: int, step: int, data: bytes) -> Image.Image:
    """Return the picture in the fields of a sensor_msgs/Image, or raise ValueError."""
    if encoding not in ENCODINGS | PAIRED:
        raise ValueError(f"its encoding {encoding!r} is none of {', '.join(ENCODINGS | PAIRED)}")
    mode, raw_mode, depth = ENCODINGS.get(encoding, ("", "", 2))
    _require_size(width, height)
    if step < width * depth or len(data) < step * height or (not mode and width % 2):
        raise ValueError(
            f"its {len(data)} bytes, in rows of {step}, are no {width} × {height} pixels "
            f"of {encoding}"
        )
    if mode:
        return Image.frombytes(mode, (width, height), data, "raw", raw_mode, step)
    rows = np.frombuffer(data, np.uint8, step * height).reshape(height, step)[:, : 2 * width]
    y, u, v = PAIRED[encoding]
    planes = rows[:, y::2], rows[:, u::4].repeat(2, 1), rows[:, v::4].repeat(2, 1)
    return Image.merge("YCbCr", [Image.fromarray(plane) for plane in planes])


def compressed_picture(data: bytes) -> Image.Image:
    """Return the picture in a sensor_msgs/CompressedImage, or raise ValueError."""
    try:
        picture = Image.open(BytesIO(data), formats=("JPEG", "PNG"))
        _require_size(*picture.size)
        if picture.mode.startswith(("I", "F")):
            raise ValueError("its pixels have more than 8 bits, like those of a depth camera")
        return picture.convert("RGB")
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise ValueError("its data are no whole JPEG or PNG") from None


def _require_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError(f"its frame of {width} × {height} is empty, or over {MAX_PIXELS:,} pixels")


class Frame(NamedTuple):
    """A frame that is ready for a task."""

    pixels: np.ndarray
    arrival: float  # on the steady clock
    delay: float  # seconds from its stamp to its publication
    stamp: int  # nanoseconds; 0 if the camera gives none
    checksum: int  # of the bytes that the camera sent


class CameraState:
    """A camera's newest frame. The camera's thread writes, and the control loop only reads."""

    def __init__(self, name: str, config: CameraConfig) -> None:
        self.name, self.config = name, config
        self.frame = Frame(np.zeros((*config.size, 3), np.uint8), -inf, 0.0, 0, -1)
        self.error = ""  # why the last message gave no frame
        self.count, self._first = 0, 0.0
        self._stamped = -inf  # when the stamp last changed
        # The robot's pose when the pixels last changed, and when a frame last arrived near it.
        self._pose: Vector = ()
        self._unmoved = -inf

    def on_frame(self, frame: Frame, pose: Vector) -> None:
        """Store a frame that arrived while the robot was in this pose."""
        if frame.stamp != self.frame.stamp or not frame.stamp:
            self._stamped = frame.arrival
        if frame.checksum != self.frame.checksum:
            self._pose = pose
        if max(map(abs, map(sub, pose, self._pose)), default=0) <= FROZEN_MOTION:
            self._unmoved = frame.arrival
        self._first = self._first if self.count else frame.arrival
        self.frame, self.error, self.count = frame, "", self.count + 1

    def age(self, now: float) -> float:
        """Return the seconds since the newest frame was taken."""
        return now - self.frame.arrival + self.frame.delay

    @property
    def rate(self) -> float:
        """The mean rate of the frames so far, in Hz."""
        return (self.count - 1) / (self.frame.arrival - self._first) if self.count > 1 else 0.0

    def problem(self, now: float) -> str:
        """Return why the task cannot rely on this camera, or ""."""
        timeout = self.config.timeout
        if self.error:
            cause = f"cannot be used: {self.error}"
        elif self.age(now) > timeout:
            state = "has gone stale" if self.count else "gives nothing"
            cause = f"{state}; check its node, its topic and its timeout"
        elif now - self._stamped > timeout:
            cause = "is frozen: it repeats its stamp"
        elif now - self._unmoved > max(FROZEN_TIME, timeout):
            cause = "is frozen: it repeats its frame, although the robot has moved"
        else:
            return ""
        return f"camera {self.name} on {self.config.topic} {cause}"
