rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 3685269876
  files:
  - duration:
      nanoseconds: 3685269876
    message_count: 849
    path: recording.mcap
    starting_time:
      nanoseconds_since_epoch: 1798790276379943215
  message_count: 849
  relative_file_paths:
  - recording.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1798790276379943215
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 1
    topic_metadata:
      name: /spec
      offered_qos_profiles: ''
      serialization_format: cdr
      type: dt_rl_msgs/msg/Spec
      type_description_hash: 
        RIHS01_e7031907823190ae5fb6a558692a80f9a85599a9783bb862189162180c822c32
  - message_count: 22
    topic_metadata:
      name: /observation
      offered_qos_profiles: ''
      serialization_format: cdr
      type: dt_rl_msgs/msg/Observation
      type_description_hash: 
        RIHS01_780051d2dd25d0502a5c7bb42f2cf3eb65325e3201cbc730ff13075bfb22b4ad
  - message_count: 20
    topic_metadata:
      name: /action
      offered_qos_profiles: ''
      serialization_format: cdr
      type: dt_rl_msgs/msg/Action
      type_description_hash: 
        RIHS01_97bec9b20cfa8e024bf94d0657130384c4da4f50f0a27761807a23c5b3d52fbd
  - message_count: 2
    topic_metadata:
      name: /episode
      offered_qos_profiles: ''
      serialization_format: cdr
      type: dt_rl_msgs/msg/Episode
      type_description_hash: 
        RIHS01_32b32a85b2d47db178508314976bf2d0958a4385487c9b9fc2e40a1f13e5af61
  - message_count: 400
    topic_metadata:
      name: /recorded_joint_states
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: 
        RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
  - message_count: 400
    topic_metadata:
      name: /commands
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: 
        RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
  - message_count: 2
    topic_metadata:
      name: /robot_report
      offered_qos_profiles: ''
      serialization_format: cdr
      type: dt_rl_msgs/msg/RobotReport
      type_description_hash: 
        RIHS01_23448b17d33ffc93944802d7986bd092e751bb5c8f10e5cd02651b4c1838a114
  - message_count: 2
    topic_metadata:
      name: /success
      offered_qos_profiles: ''
      serialization_format: cdr
      type: dt_rl_msgs/msg/Success
      type_description_hash: 
        RIHS01_cf2a276e1e43e4e34e99ab68efca4b21d60c23045e1d0ca065b6af705f612c7e
  version: 8
