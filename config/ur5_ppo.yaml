# PPO on UR-Reacher-2, with the values of Farrahi (2021), Table 6.1. See docs/ur5.md.
/**:
  ros__parameters:
    task: ur5_reacher
    algorithm: ppo
    mode: realtime
    robot: simulated
    dt: 0.04
    env_period: 0.01
    env_steps: 600000
    normalize: false

    # Tuned at base_dt. Change dt alone: dt_rule adapts these.
    base_dt: 0.04
    dt_rule: aware
    batch_size: 400
    minibatch_size: 10
    gamma: 0.99
    gae_lambda: 0.95
    learning_rate: 0.0003
    hidden_sizes: [64, 64]
