add_executable(fleet-coordinator main.cpp)
