# Figures 6.1 to 6.3 of Farrahi (2021): with and without the δt rule.
experiment: pendulum_ppo
seeds: 30
settings: {env_steps: 1e7, time_limit: terminal}
grid:
  dt: [0.004, 0.008, 0.016, 0.032, 0.064]
  dt_rule: [aware, baseline]
