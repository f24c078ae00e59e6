# fast_sac brings the UR5's tip to a target in space, with all six joints. See docs/learners.md.
/**:
  ros__parameters:
    task: point
    algorithm: fast_sac
    mode: realtime
    robot: simulated
    dt: 0.04
    duration: 300.0
    normalize: false  # the task scales its observations itself
    hidden_sizes: [128, 128]
    updates_per_second: 150.0
    horizon: 0.6
    noise_time: 0.0
    weight_decay: 0.1
