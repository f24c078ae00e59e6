"""Check the safety filter against the makers' meshes of the Panda, the xArm6 and the UR5.

Usage: collisions.py [UR5.urdf]. dt_rl ships no meshes of the UR5, so that arm is checked only if
its expanded URDF from ur_description is given. The clock is simulated.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path

sys.path.append(str(Path(__file__).absolute().parents[1] / "test"))
from true_shapes import LAG, ExploringArm, TrueShapes, allowed_share, cell

from arms import arm
from driven_arm import INTERFACES

EPISODES, POSES = 334, 3000  # the episodes are for each interface


def explore(name: str, urdf: str, lags: bool) -> str:
    rigs = []
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), redirect_stdout(StringIO()):
        for seed, interface in enumerate(INTERFACES, 100):
            rigs.append(
                ExploringArm(cell(name, interface, model=LAG if lags else None), urdf, seed)
            )
            for number in range(EPISODES):
                rigs[-1].episode(number)
        robot = arm(cell(name))
        share, count = allowed_share(robot, TrueShapes(urdf, robot), POSES, seed=100)
    distance, pair = min(rig.nearest for rig in rigs)
    limited = sum(rig.at_a_limit for rig in rigs) / sum(rig.ticks for rig in rigs)
    return (
        f"| {name} | {'yes' if lags else 'no'} | {len(rigs) * EPISODES:,} | {limited:.0%} | "
        f"{1000 * distance:.1f} mm ({pair}) | {sum(rig.questions for rig in rigs)} | "
        f"{share:.1%} of {count:,} |"
    )


def main() -> None:
    urdfs = {"panda": "panda", "xarm6": "xarm6"}
    if sys.argv[1:]:
        urdfs["ur5"] = str(Path(sys.argv[1]).absolute())
    cases = [(name, urdf, lags) for name, urdf in urdfs.items() for lags in (False, True)]
    print(
        "| Arm | Lag | Episodes | Ticks at a collision limit | Least distance, up to 5 mm | "
        "Resets that asked the operator | Clear poses allowed |\n|---|---|---|---|---|---|---|"
    )
    with ProcessPoolExecutor() as pool:
        for row in pool.map(explore, *zip(*cases, strict=True)):
            print(row, flush=True)


if __name__ == "__main__":
    main()
