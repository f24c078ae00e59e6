# fast_sac brings the UR5's tip to a target in space, with all six joints. See docs/learners.md.
/**:
  ros__parameters:
    task: point
    algorithm: fast_sac
    mode: realtime
    robot: simulated
    dt: 0.04
    duration: 180.0
