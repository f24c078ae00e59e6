/**:
  ros__parameters:
    task: ur5_reacher
    algorithm: ppo
    mode: direct
    dt: 0.04
    env_period: 0.01
    seed: 0
    env_steps: 1600
    output: ur5_ppo_stopped
    checkpoint_interval: 60.0
    base_dt: 0.04
    dt_rule: aware
    device: cpu
    update: auto
    real_time_factor: 1.0
    use_sim_time: false
    action_delay: 0.0
    action_jitter: 0.0
    gui: false
    plot: false
    record: false
    start_agent: true
    robot: simulated
    ur_type: ur5
    use_mock_hardware: false
    start_guard: true
    gamma: 0.99
    learning_rate: 0.0003
    hidden_sizes:
    - 8
    time_limit: bootstrap
    policy: gaussian
    gae_lambda: 0.95
    batch_size: 150
    minibatch_size: 10
    epochs: 10
    clip_range: 0.2
