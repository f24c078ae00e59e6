/**:
  ros__parameters:
    task: ur5_reacher
    algorithm: sac
    mode: direct
    dt: 0.04
    env_period: 0.04
    seed: 0
    env_steps: 300
    output: ur5_sac_own_robot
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
    robot_file: /tmp/lab/slow.yaml
    use_mock_hardware: false
    start_guard: true
    gamma: 0.9227
    learning_rate: 0.0003
    hidden_sizes:
    - 8
    time_limit: bootstrap
    policy: gaussian
    minibatch_size: 16
    buffer_size: 300
    warmup_time: 3.0
    tau: 0.005
