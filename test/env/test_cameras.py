"""A camera's messages as frames, its faults, and what a simulated camera sees."""

from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from arms import arm
from dt_rl_core.errors import InputError
from dt_rl_env.robots.arm.bullet_arm import BulletArm
from dt_rl_env.robots.camera import (
    CameraConfig,
    CameraState,
    Frame,
    compressed_picture,
    raw_picture,
)
from gripping import panda

SMALL = CameraConfig(topic="/eye", size=(8, 8))
ORANGE = [250, 120, 10]
PIXELS = {  # two pixels of orange, in each encoding
    "rgb8": ORANGE * 2,
    "bgr8": ORANGE[::-1] * 2,
    "rgba8": [*ORANGE, 0] * 2,
    "bgra8": [*ORANGE[::-1], 9] * 2,
    "yuv422": [51, 146, 202, 146],
    "yuv422_yuy2": [146, 51, 146, 202],
}


def packed(picture, kind):
    picture.save(data := BytesIO(), kind)
    return data.getvalue()


@pytest.mark.parametrize("encoding", [*PIXELS, "mono8"])
def test_each_encoding_gives_rgb_whatever_pads_its_rows(encoding):
    row = bytes(PIXELS.get(encoding, [77, 77]) * 20) + b"\xff" * 5
    frame = SMALL.fitted(raw_picture(encoding, 40, 30, len(row), row * 30))
    colour = ORANGE if encoding in PIXELS else 77
    assert frame.shape == (8, 8, 3) and np.abs(frame - np.int16(colour)).max() <= 2


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_wide_frame_is_cropped_to_its_middle_or_as_told_and_averaged(kind):
    pixels = np.zeros((32, 64, 3), np.uint8)
    pixels[:, 16:48:2], pixels[:, 48:] = 200, 30
    picture = compressed_picture(packed(Image.fromarray(pixels), kind))
    assert np.abs(SMALL.fitted(picture) - np.int16(100)).max() < 8
    right = SMALL.model_copy(update={"crop": (48, 0, 16, 32)})
    assert np.abs(right.fitted(picture) - np.int16(30)).max() < 8


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda: raw_picture("16UC1", 4, 4, 8, bytes(32)), "encoding '16UC1' is none of rgb8"),
        (lambda: raw_picture("rgb8", 4, 4, 12, bytes(47)), "47 bytes, in rows of 12"),
        (lambda: raw_picture("rgb8", 4, 4, 4, bytes(48)), "in rows of 4"),
        (lambda: raw_picture("rgb8", 0, 0, 0, b""), "is empty"),
        (lambda: raw_picture("mono8", 5000, 5000, 5000, b""), "over 16,777,216 pixels"),
        (lambda: compressed_picture(packed(Image.new("RGB", (99, 99)), "JPEG")[:-90]), "no whole"),
        (lambda: compressed_picture(packed(Image.new("I;16", (9, 9)), "PNG")), "depth camera"),
        (
            lambda: SMALL.model_copy(update={"crop": (0, 0, 9, 9)}).fitted(Image.new("L", (8, 8))),
            "too small for its crop",
        ),
    ],
)
def test_a_frame_that_cannot_be_used_says_why(read, message):
    with pytest.raises(ValueError, match=message):
        read()


@pytest.mark.parametrize(
    ("stamps", "checksums", "moves", "problem"),
    [
        (True, True, True, ""),
        (None, True, True, ""),  # it gives no stamps
        (True, False, False, ""),  # a still scene, with no noise
        (True, False, True, "is frozen: it repeats its frame, although the robot has moved"),
        (False, True, False, "is frozen: it repeats its stamp"),
    ],
)
def test_a_frozen_or_stale_camera_is_named(stamps, checksums, moves, problem):
    camera = CameraState("wrist", SMALL)
    assert "camera wrist on /eye gives nothing" in camera.problem(0)
    for at in range(1, 61):
        stamp, pose = 0 if stamps is None else 1 + at * stamps, [0.001 * at * moves]
        camera.on_frame(Frame(camera.frame.pixels, at / 30, 0.02, stamp, at * checksums), pose)
    assert camera.problem(2.01).removeprefix("camera wrist on /eye ") == problem
    assert (camera.rate, camera.age(2.01)) == pytest.approx((30, 0.03))
    assert "has gone stale" in camera.problem(2.3)


def test_a_still_picture_at_rest_does_not_count_toward_a_frozen_camera():
    camera = CameraState("wrist", SMALL)
    for at in range(1, 66):
        camera.on_frame(Frame(camera.frame.pixels, at / 30, 0.0, at, 0), [0.1 * (at > 60)])
    assert not camera.problem(2.2)


def test_the_simulated_drivers_frames_are_not_cropped_again():
    camera = {"topic": "/eye", "size": [48, 48], "crop": [80, 0, 480, 480]}
    assert not arm(panda(cameras={"eye": camera})).cameras["eye"].crop


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": [480, 640]}, "in camera eye: size .* 8 to 256 pixels"),
        ({"link": "hand"}, "camera eye is on hand, which is no link; .*panda_hand"),
        ({"crop": [0, 0, 5]}, "left, top, width and height"),
        ({"fov": 80}, "fov"),
    ],
)
def test_a_wrong_camera_is_refused_by_name(change, message):
    with pytest.raises(InputError, match=message):
        arm(panda(cameras={"eye": {"topic": "/eye", "size": [48, 48]} | change}))


def test_a_simulated_camera_looks_along_z_with_x_to_the_right_and_y_down():
    above = {"topic": "/eye", "size": [40, 60], "xyz": [1.5, 0, 1.01], "rpy": [np.pi, 0, 0]}
    simulated = BulletArm(arm(panda(cameras={"eye": above | {"fov": np.pi / 2}})), 0.01, None, True)
    place = [1.5 + 0.5, -0.25, 0.005]  # the camera's y is the root's −y
    simulated.rebuild_scene(lambda world: world.add_object("tile", [0.2, 0.2, 0.01], place))
    frame = simulated.draw("eye").astype(int)
    simulated.world.close()
    centre = np.argwhere(frame[..., 0] > 3 * frame[..., 1]).mean(0) + 0.5
    assert centre == pytest.approx([20 + 0.25 * 20, 30 + 0.5 * 20], abs=1)
