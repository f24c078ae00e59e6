# fast_sac and a teacher make a UR5 push a block to a goal. See docs/tasks.md.
/**:
  ros__parameters:
    task: push
    robot_file: ur5_peg
    algorithm: fast_sac
    mode: realtime
    robot: simulated
    dt: 0.08
    duration: 240.0
    teacher: push
    warmup_time: 80.0
