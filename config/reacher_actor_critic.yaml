# One-step actor-critic on Reacher, with values that learn. Plain SGD needs these small steps.
/**:
  ros__parameters:
    task: reacher
    algorithm: actor_critic
    dt: 0.016
    env_steps: 5000000

    # Tuned at base_dt. Change dt alone: dt_rule adapts these.
    base_dt: 0.016
    dt_rule: aware
    gamma: 0.99
    learning_rate: 0.00015
    value_learning_rate: 0.005
    hidden_sizes: [64, 64]
