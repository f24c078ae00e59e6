<?xml version="1.0"?>
<package format="3">
  <name>my_lab</name>
  <version>0.1.0</version>
  <description>A lab's own task, arm and launch file, on dt_rl.</description>
  <maintainer email="maintainers@dt-rl.invalid">The dt_rl maintainers</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>ament_cmake_python</buildtool_depend>
  <depend>dt_rl</depend>  <!-- It brings dt_rl_msgs, which colcon does not know by name. -->
  <depend>rclcpp</depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
