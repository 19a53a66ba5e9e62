file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(fleet_agent STATIC ${sources})
fleet_embed(fleet_agent runner_sources "python/fleet_runner/*.py")
target_link_libraries(fleet_agent PUBLIC fleet_shared spdlog::spdlog PRIVATE ${CMAKE_DL_LIBS})

# Only the header is needed: the driver is loaded at run time.
find_path(FLEET_CUDA_INCLUDE_DIR cuda.h
  HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda /opt/cuda PATH_SUFFIXES include)
option(FLEET_CUDA "Build the NVIDIA back end if cuda.h is found" ON)
if(FLEET_CUDA AND FLEET_CUDA_INCLUDE_DIR)
  set_source_files_properties(cuda/discover.cpp PROPERTIES
    COMPILE_DEFINITIONS FLEET_HAVE_CUDA COMPILE_OPTIONS "-isystem;${FLEET_CUDA_INCLUDE_DIR}")
else()
  message(STATUS "The NVIDIA back end is left out: it needs cuda.h from a CUDA toolkit")
endif()

add_executable(fleet-agent main.cpp)
target_link_libraries(fleet-agent PRIVATE fleet_agent CLI11::CLI11)
