# Figure 4.3 of Farrahi (2021): the sizes of Table 4.2, on seeds that the search did not use.
experiment: reacher_ppo
seeds: [30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44,
        45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59]
settings: {env_steps: 1e7, time_limit: terminal, dt_rule: baseline}
variants:
  4 ms: {dt: 0.004, batch_size: 8000, minibatch_size: 50}
  8 ms: {dt: 0.008, batch_size: 8000, minibatch_size: 25}
  16 ms: {dt: 0.016, batch_size: 4000, minibatch_size: 12}
  32 ms: {dt: 0.032, batch_size: 2000, minibatch_size: 12}
  64 ms: {dt: 0.064, batch_size: 1000, minibatch_size: 12}
