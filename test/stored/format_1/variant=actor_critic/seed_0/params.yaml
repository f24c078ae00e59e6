/**:
  ros__parameters:
    task: mountain_car
    algorithm: actor_critic
    mode: direct
    dt: 0.1
    env_period: 0.1
    seed: 0
    env_steps: 600
    output: format_1/variant=actor_critic/seed_0
    checkpoint_interval: 60.0
    base_dt: 0.1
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
    - 4
    time_limit: bootstrap
    policy: gaussian
    value_learning_rate: 0.003
