# SRMA on Pathological Mountain Car. The values are our own: see docs/learners.md.
/**:
  ros__parameters:
    task: mountain_car
    algorithm: srma
    dt: 0.1
    env_steps: 35000
    normalize: false

    # Tuned at base_dt. Change dt alone: dt_rule adapts these.
    base_dt: 0.1
    dt_rule: aware
    gamma: 0.97
    policy: cauchy
    sigma: 2.0
    learning_rate: 0.005
    max_step: 0.1
