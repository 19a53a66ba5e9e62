cmake_minimum_required(VERSION 3.25)
project(gpufleet VERSION 0.1.0 LANGUAGES CXX)

option(FLEET_BUILD_TESTS "Build the unit tests and register all tests with CTest" ON)
option(FLEET_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Embed.cmake)

find_package(Boost 1.81 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(yaml-cpp REQUIRED)

add_subdirectory(shared)
add_subdirectory(coordinator)
add_subdirectory(agent)
add_subdirectory(cli)

add_custom_target(programs DEPENDS fleet-coordinator fleet-agent fleetctl)
install(TARGETS fleet-coordinator fleet-agent fleetctl)
install(DIRECTORY schemas DESTINATION share/gpufleet)

if(FLEET_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
