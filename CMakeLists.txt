cmake_minimum_required(VERSION 3.16)
project(dt_rl NONE)
find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)

# colcon stops at this folder's package.xml, so this project builds the nested packages into its own
# prefix. add_subdirectory would recurse for ever under --symlink-install.
include(ExternalProject)
foreach(name CMAKE_INSTALL_PREFIX CMAKE_BUILD_TYPE CMAKE_C_FLAGS BUILD_TESTING
    AMENT_CMAKE_SYMLINK_INSTALL Python3_EXECUTABLE PYTHON_INSTALL_DIR
    CMAKE_PROJECT_dt_rl_msgs_INCLUDE)
  if(DEFINED ${name})
    list(APPEND forwarded "-D${name}=${${name}}")
  endif()
endforeach()
foreach(package dt_rl_msgs dt_rl_core dt_rl_env dt_rl_agent)
  set(build ${CMAKE_CURRENT_BINARY_DIR}/${package}-build)
  ExternalProject_Add(${package}
    SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/${package} BINARY_DIR ${build}
    CMAKE_ARGS --no-warn-unused-cli ${forwarded} BUILD_ALWAYS ON INSTALL_COMMAND "")
  install(SCRIPT ${build}/cmake_install.cmake)
endforeach()

ament_python_install_package(${PROJECT_NAME})
install(DIRECTORY dt_rl/scripts/ DESTINATION lib/${PROJECT_NAME} USE_SOURCE_PERMISSIONS)
install(PROGRAMS dt_rl/scripts/dt-rl DESTINATION bin)
install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
ament_package()
