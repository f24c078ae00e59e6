# Each folder beside this file is this study, as a released format stored it. Never write one again.
experiment: mountain_car_srma
seeds: 1
settings: {env_steps: 600}
variants:
  ppo: {algorithm: ppo, hidden_sizes: [4], batch_size: 150, mode: realtime, real_time_factor: 10}
  sac: {algorithm: sac, hidden_sizes: [4], minibatch_size: 8, buffer_size: 100, warmup_time: 5}
  actor_critic: {algorithm: actor_critic, hidden_sizes: [4]}
  srma: {algorithm: srma}
