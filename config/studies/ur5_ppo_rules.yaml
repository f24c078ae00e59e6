# Figure 6.5 of Farrahi (2021), on the simulated arm. robot:=external runs it on a real one.
experiment: ur5_ppo
seeds: 5
settings: {env_steps: 6e5, time_limit: terminal}
variants:
  40 ms: {dt: 0.04}
  10 ms aware: {dt: 0.01, dt_rule: aware}
  10 ms baseline: {dt: 0.01, dt_rule: baseline}
