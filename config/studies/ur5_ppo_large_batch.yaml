# Figure 6.6 of Farrahi (2021), on the simulated arm: the sizes of Table 5.1, taken for 40 ms.
experiment: ur5_ppo
seeds: 5
settings: {env_steps: 6e5, time_limit: terminal, batch_size: 2000, minibatch_size: 50}
variants:
  40 ms: {dt: 0.04}
  10 ms aware: {dt: 0.01, dt_rule: aware}
  10 ms baseline: {dt: 0.01, dt_rule: baseline}
