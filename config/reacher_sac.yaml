# SAC on Reacher, with the γ that Farrahi (2021, Table 7.1) tuned at 16 ms.
/**:
  ros__parameters:
    task: reacher
    algorithm: sac
    dt: 0.016
    env_steps: 500000
    normalize: false

    # Tuned at base_dt. Change dt alone: dt_rule adapts these.
    base_dt: 0.016
    dt_rule: aware
    gamma: 0.851
    learning_rate: 0.0003
    hidden_sizes: [256, 256]
    minibatch_size: 256
    buffer_size: 1000000
    warmup_time: 160.0
