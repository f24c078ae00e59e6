# fast_sac on UR-Reacher-2. Its time constants are in seconds: see docs/learners.md.
/**:
  ros__parameters:
    task: ur5_reacher
    algorithm: fast_sac
    mode: realtime
    robot: simulated
    dt: 0.02
    duration: 180.0
