add_executable(fleet-agent main.cpp)
