# PPO drives a mobile base to a goal. The values are our own: see docs/learners.md.
/**:
  ros__parameters:
    task: goal
    algorithm: ppo
    dt: 0.1
    env_steps: 400000
    normalize: false

    # Tuned at base_dt. Change dt alone: dt_rule adapts these.
    base_dt: 0.1
    dt_rule: aware
    gamma: 0.98
    gae_lambda: 0.95
    batch_size: 1000
    minibatch_size: 50
    learning_rate: 0.0003
    hidden_sizes: [64, 64]
