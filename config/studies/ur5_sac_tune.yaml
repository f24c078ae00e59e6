# For `dt-rl tune`: Figure 9.5 of Farrahi (2021), on the simulated arm. The values are those of its
# chapter 7 from 0.725, the smallest that it names here, to 0.99.
experiment: ur5_sac
seeds: 10
settings: {env_steps: 5e4}
grid:
  gamma: [0.725, 0.8515, 0.9227, 0.9606, 0.9801, 0.99]
