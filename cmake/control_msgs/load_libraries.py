"""The gripper actions of control_msgs, as dt_rl builds them for a pip install.

The libraries lie in this folder, off the search path, where they cannot hide those of the real
package from another program. ROS opens them by name, and finds them because they are loaded here.
"""

from ctypes import CDLL
from pathlib import Path

_LIBRARIES = [CDLL(str(path)) for path in Path(__file__).parent.glob("libcontrol_msgs_*.so")]
