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
