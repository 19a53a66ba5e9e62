add_executable(fleetctl main.cpp)
