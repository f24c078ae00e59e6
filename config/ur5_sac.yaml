# SAC on UR-Reacher-2, with the γ that Farrahi (2021, section 9.2) tuned at 40 ms. See docs/ur5.md.
/**:
  ros__parameters:
    task: ur5_reacher
    algorithm: sac
    mode: realtime
    robot: simulated
    dt: 0.04
    env_period: 0.04
    env_steps: 50000
    normalize: false

    # Tuned at base_dt. Change dt alone: dt_rule adapts these.
    base_dt: 0.04
    dt_rule: aware
    gamma: 0.9227
    learning_rate: 0.0003
    hidden_sizes: [256, 256]
    minibatch_size: 256
    buffer_size: 1000000
    warmup_time: 200.0
