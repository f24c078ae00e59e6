# Figure 5.2 of Farrahi (2021), at the batch time of Table 5.1: with and without the δt rule.
experiment: reacher_ppo
seeds: 30
settings: {env_steps: 1e7, time_limit: terminal}
grid:
  dt: [0.004, 0.008, 0.016, 0.032, 0.064]
  dt_rule: [aware, baseline]
