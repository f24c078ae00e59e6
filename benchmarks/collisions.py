"""Check the safety filter against the makers' meshes of the Panda, the xArm6 and the UR5.

Usage: collisions.py [UR5.urdf]. dt_rl ships no meshes of the UR5, so that arm is checked only if
its expanded URDF from ur_description is given. Its meshes are concave, and comparing them needs
`pip install python-fcl trimesh`. The clock is simulated.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path

import pybullet

sys.path.append(str(Path(__file__).absolute().parents[1] / "test"))
from true_shapes import LAG, ExploringArm, TrueShapes, allowed_share, cell

from arms import arm
from driven_arm import INTERFACES
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.urdf import Urdf, origin_of, read_urdf

EPISODES, POSES = 334, 3000  # the episodes are for each interface


class ConcaveShapes(TrueShapes):
    """Replaces PyBullet's lower bounds on the distances between links with exact ones from FCL."""

    def __init__(self, urdf: str, robot: ArmConfig) -> None:
        import fcl
        import trimesh

        super().__init__(urdf, robot)
        self._fcl, self._shapes = fcl, {}
        for link in Urdf(read_urdf(Path(urdf))).tree.findall("link"):
            for part in link.findall("collision"):
                mesh = trimesh.load(
                    part.find("geometry/mesh").get("filename").removeprefix("file://")
                )
                mesh.apply_transform(origin_of(part, ""))
                shape = fcl.BVHModel()
                shape.beginModel(len(mesh.vertices), len(mesh.faces))
                shape.addSubModel(mesh.vertices, mesh.faces)
                shape.endModel()
                self._shapes[link.get("name")] = shape

    def distances(self, pose: list[float], within: float) -> dict[tuple[str, str], float]:
        found = super().distances(pose, within)
        for pair in [pair for pair in found if pair[1] in self._shapes]:
            found[pair] = self._fcl.distance(*map(self._placed, pair))
        return {
            pair: distance for pair, distance in found.items() if distance < within or not distance
        }

    def _placed(self, link: str) -> object:
        number = next(number for number, name in self._names.items() if name == link)
        place, (x, y, z, w) = pybullet.getLinkState(self._hulls, number, 0, 1, self._client)[4:6]
        return self._fcl.CollisionObject(
            self._shapes[link], self._fcl.Transform([w, x, y, z], place)
        )


def explore(name: str, urdf: str, lags: bool) -> str:
    rigs, judge = [], ConcaveShapes if name == "ur5" else TrueShapes
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), redirect_stdout(StringIO()):
        for seed, interface in enumerate(INTERFACES, 100):
            rigs.append(
                ExploringArm(cell(name, interface, model=LAG if lags else None), urdf, seed, judge)
            )
            for number in range(EPISODES):
                rigs[-1].episode(number)
        robot = arm(cell(name))
        share, count = allowed_share(robot, judge(urdf, robot), POSES, seed=100)
    distance, pair = min(rig.nearest for rig in rigs)
    limited = sum(rig.at_a_limit for rig in rigs) / sum(rig.ticks for rig in rigs)
    return (
        f"| {name} | {'yes' if lags else 'no'} | {len(rigs) * EPISODES:,} | {limited:.0%} | "
        f"{1000 * distance:.1f} mm ({pair}) | {sum(rig.questions for rig in rigs)} | "
        f"{share:.1%} of {count:,} |"
    )


def main() -> None:
    urdfs = {"ur5": str(Path(sys.argv[1]).absolute())} if sys.argv[1:] else {}
    urdfs |= {"panda": "panda", "xarm6": "xarm6"}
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
