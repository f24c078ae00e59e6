# The two gripper actions of control_msgs, for a pip install: PyPI has no wheel of that package.
# DDS matches types by name, so the package and its fields have the names of the original
# (github.com/ros-controls/control_msgs, BSD-3-Clause). colcon never builds this folder.
cmake_minimum_required(VERSION 3.16)
project(control_msgs)
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(sensor_msgs REQUIRED)
rosidl_generate_interfaces(${PROJECT_NAME}
  msg/GripperCommand.msg action/GripperCommand.action action/ParallelGripperCommand.action
  DEPENDENCIES sensor_msgs)
ament_package()
