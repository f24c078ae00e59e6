# SAC on a task from Gymnasium. For another, give its task and dt: see docs/extending.md.
/**:
  ros__parameters:
    task: Pendulum-v1
    algorithm: sac
    dt: 0.05
    env_steps: 12000

    # Tuned at base_dt. Change dt alone: dt_rule adapts these.
    base_dt: 0.05
    dt_rule: aware
    gamma: 0.98
    learning_rate: 0.001
    hidden_sizes: [64, 64]
    minibatch_size: 128
    buffer_size: 100000
    warmup_time: 20.0
