file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/agent/(main\\.cpp$|devices/.*/)")
add_library(fleet_agent STATIC ${sources})
fleet_embed(fleet_agent runner_sources "python/fleet_runner/*.py")
target_link_libraries(fleet_agent PUBLIC fleet_daemon PRIVATE Boost::headers ${CMAKE_DL_LIBS})

# Only a vendor's headers are needed: its runtime is loaded at run time.
function(fleet_backend NAME folder header)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "HINTS;DEFINITIONS")
  find_path(FLEET_${NAME}_INCLUDE_DIR ${header} HINTS ${arg_HINTS} PATH_SUFFIXES include)
  option(FLEET_${NAME} "Build the ${folder} back end if ${header} is found" ON)
  if(NOT FLEET_${NAME} OR NOT FLEET_${NAME}_INCLUDE_DIR)
    message(STATUS "The ${folder} back end is left out: it needs ${header}")
    return()
  endif()
  file(GLOB own CONFIGURE_DEPENDS devices/${folder}/*.cpp)
  target_sources(fleet_agent PRIVATE ${own})
  set_source_files_properties(${own} PROPERTIES
    COMPILE_DEFINITIONS "${arg_DEFINITIONS}" COMPILE_OPTIONS "-idirafter;${FLEET_${NAME}_INCLUDE_DIR}")
  set_property(SOURCE devices/backend.cpp helpers.cpp APPEND PROPERTY COMPILE_DEFINITIONS FLEET_HAVE_${NAME})
endfunction()

fleet_backend(CUDA cuda cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda /opt/cuda)
fleet_backend(HIP hip hip/hip_runtime_api.h HINTS ENV ROCM_PATH /opt/rocm DEFINITIONS __HIP_PLATFORM_AMD__)
fleet_backend(LEVEL_ZERO level_zero level_zero/ze_api.h)
fleet_backend(OPENCL opencl CL/cl.h DEFINITIONS CL_TARGET_OPENCL_VERSION=120)

add_executable(fleet-agent main.cpp)
target_link_libraries(fleet-agent PRIVATE fleet_agent CLI11::CLI11)
