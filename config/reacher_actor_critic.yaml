# One-step actor-critic on Reacher, Algorithm 3.1 of Farrahi (2021), who gives no values for it.
/**:
  ros__parameters:
    task: reacher
    algorithm: actor_critic
    dt: 0.016
    env_steps: 2000000

    # Tuned at base_dt. Change dt alone: dt_rule adapts these.
    base_dt: 0.016
    dt_rule: aware
    gamma: 0.99
    learning_rate: 0.0003
    value_learning_rate: 0.003
    hidden_sizes: [64, 64]
