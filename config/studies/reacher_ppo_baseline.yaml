# Figure 4.2 of Farrahi (2021): PPO's values at 16 ms, kept as they are at every δt.
experiment: reacher_ppo
seeds: 30
settings: {env_steps: 1e7, time_limit: terminal, dt_rule: baseline}
grid:
  dt: [0.004, 0.008, 0.016, 0.032, 0.064]
