/**:
  ros__parameters:
    task: reacher
    algorithm: sac
    mode: direct
    dt: 0.016
    env_period: 0.002
    seed: 0
    env_steps: 4800
    output: reacher_sac_stopped
    checkpoint_interval: 60.0
    base_dt: 0.016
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
    gamma: 0.851
    learning_rate: 0.0003
    hidden_sizes:
    - 8
    time_limit: bootstrap
    policy: gaussian
    minibatch_size: 16
    buffer_size: 300
    warmup_time: 3.0
    tau: 0.005
