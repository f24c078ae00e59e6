# fast_sac and a teacher make a Panda lift a cube that it sees with a camera. See docs/cameras.md.
/**:
  ros__parameters:
    task: lift_camera
    robot_file: panda
    algorithm: fast_sac
    mode: realtime
    robot: simulated
    dt: 0.08
    duration: 180.0
    teacher: lift
    teacher_noise: 0.35
    warmup_time: 140.0
