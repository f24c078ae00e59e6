# SAC brings the UR5's tip to a target in space, with all six joints. See docs/tasks.md.
/**:
  ros__parameters:
    task: point
    algorithm: sac
    mode: realtime
    robot: simulated
    dt: 0.04
    env_steps: 90000
    normalize: false

    # Tuned at base_dt. Change dt alone: dt_rule adapts these.
    base_dt: 0.04
    dt_rule: aware
    gamma: 0.95
    learning_rate: 0.001
    hidden_sizes: [128, 128]
    minibatch_size: 128
    buffer_size: 1000000
    warmup_time: 30.0
