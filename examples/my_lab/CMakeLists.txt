cmake_minimum_required(VERSION 3.16)
project(my_lab)
find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(dt_rl_msgs REQUIRED)
find_package(rclcpp REQUIRED)

add_executable(returns returns.cpp)
target_link_libraries(returns rclcpp::rclcpp ${dt_rl_msgs_TARGETS})
install(TARGETS returns DESTINATION lib/${PROJECT_NAME})

ament_python_install_package(${PROJECT_NAME})
install(FILES arm.urdf arm.yaml lift.launch.py DESTINATION share/${PROJECT_NAME})
ament_package()
