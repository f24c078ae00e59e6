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
    normalize: false  # the task scales its observations itself
    horizon: 2.0
    n_step_time: 0.25
    updates_per_second: 150.0
    imitation: 10.0
    imitation_time: 300.0
