# Figure 7.2 of Farrahi (2021): the γ of Table 7.1, on seeds that the search did not use.
experiment: reacher_sac
seeds: [30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44,
        45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59]
settings: {env_steps: 5e5, dt_rule: baseline}
variants:
  4 ms: {dt: 0.004, gamma: 0.961}
  8 ms: {dt: 0.008, gamma: 0.923}
  16 ms: {dt: 0.016, gamma: 0.851}
  32 ms: {dt: 0.032, gamma: 0.851}
  64 ms: {dt: 0.064, gamma: 0.851}
