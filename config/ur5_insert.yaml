# fast_sac and a teacher make a UR5 feel for a hole, and put a peg in. See docs/tasks.md.
/**:
  ros__parameters:
    task: insert
    robot_file: ur5_peg
    algorithm: fast_sac
    mode: realtime
    robot: simulated
    dt: 0.08
    duration: 600.0
    teacher: insert
    warmup_time: 80.0
