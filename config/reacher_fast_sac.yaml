# fast_sac on Reacher. Its time constants are in seconds: see docs/learners.md.
/**:
  ros__parameters:
    task: reacher
    algorithm: fast_sac
    dt: 0.016
    duration: 300.0
    horizon: 0.1
    n_step_time: 0.016
    noise_time: 0.0
    updates_per_second: 125.0
    target_time: 0.8
