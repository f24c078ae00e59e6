# fast_sac and a teacher make a Panda lift a cube. See docs/tasks.md.
/**:
  ros__parameters:
    task: lift
    robot_file: panda
    algorithm: fast_sac
    mode: realtime
    robot: simulated
    dt: 0.08
    duration: 120.0
    teacher: lift
    teacher_noise: 0.57
    warmup_time: 80.0
    normalize: false  # the task scales its observations itself
    horizon: 1.0
    n_step_time: 0.25
    updates_per_second: 150.0
    imitation: 10.0
    imitation_time: 300.0
