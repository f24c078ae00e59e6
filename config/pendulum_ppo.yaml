# PPO on the double pendulum, with the values of Farrahi (2021), Table 5.1.
/**:
  ros__parameters:
    task: double_pendulum
    algorithm: ppo
    dt: 0.016
    env_steps: 10000000
    normalize: false

    # Tuned at base_dt. Change dt alone: dt_rule adapts these.
    base_dt: 0.016
    dt_rule: aware
    batch_size: 2000
    minibatch_size: 50
    gamma: 0.99
    gae_lambda: 0.95
    learning_rate: 0.0003
    hidden_sizes: [64, 64]
