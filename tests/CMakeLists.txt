find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE fleet_agent fleet_cli fleet_coordinator GTest::gmock GTest::gtest_main)
target_compile_options(unit_tests PRIVATE -O0)
fleet_join_sources(unit_tests)
target_compile_definitions(unit_tests PRIVATE FLEET_SCHEMAS="${PROJECT_SOURCE_DIR}/schemas")
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)

# Debian's Python comes first, since it is the one that has Debian's pytest, numpy and PyTorch.
find_program(FLEET_TEST_PYTHON python3 HINTS /usr/bin REQUIRED)
set(patience 1200)
if(FLEET_SANITIZE)
  set(patience 3600)
endif()
# The short ones come last, so that no core idles at the end.
foreach(label chaos web e2e github native suites install)
  file(GLOB files CONFIGURE_DEPENDS ${label}/test_*.py)
  foreach(file IN LISTS files)
    get_filename_component(name "${file}" NAME_WE)
    string(REGEX REPLACE "^test_(.*)" "${label}.\\1" name "${name}")
    add_test(NAME "${name}" COMMAND "${FLEET_TEST_PYTHON}" -m pytest -rs "${file}"
             WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
    set_tests_properties("${name}" PROPERTIES LABELS ${label} TIMEOUT ${patience}
                         ENVIRONMENT "FLEET_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  endforeach()
endforeach()

# The runner's tests again, with jobs under the Pythons that these variables name.
foreach(kind OLDEST TORCH)
  string(TOLOWER "python.${kind}" name)
  set(python "\"$FLEET_TEST_${kind}_PYTHON\"")
  add_test(NAME ${name} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
           COMMAND sh -c "test -n ${python} || exit 77 && FLEET_TEST_JOBS_PYTHON=${python} exec \"$@\"" sh
                   "${FLEET_TEST_PYTHON}" -m pytest -rs tests/e2e/test_gpuemu.py tests/e2e/test_ops.py
                   tests/suites/test_observed.py tests/suites/test_pytest.py tests/suites/test_unittest_and_lit.py
                   -k "not (examples or build or framework or timeouts or of_200 or next_run)")
  set_tests_properties(${name} PROPERTIES LABELS python TIMEOUT ${patience} SKIP_RETURN_CODE 77 COST 1
                       ENVIRONMENT "FLEET_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
endforeach()

add_executable(replay_timings replay/replay.cpp)
target_link_libraries(replay_timings PRIVATE fleet_shared)

add_executable(compare_speed benchmarks/compare_speed.cpp)
target_link_libraries(compare_speed PRIVATE fleet_shared)

add_subdirectory(fuzz)
add_subdirectory(sanitize)

# Stand-ins for the runtimes of cards that the tests cannot have, under the real ones' names.
function(fleet_double source name version headers)
  if(NOT headers)
    return()
  endif()
  add_library(${name} SHARED native/doubles/${source}.cpp native/doubles/card.cpp)
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_compile_options(${name} PRIVATE -idirafter "${headers}")
  if(FLEET_SANITIZE)  # Python loads them too, and has no sanitizer's runtime.
    target_compile_options(${name} PRIVATE -fno-sanitize=all)
    target_link_options(${name} PRIVATE -fno-sanitize=all)
  endif()
  target_compile_definitions(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/doubles")
endfunction()

fleet_double(hip amdhip64 7 "${FLEET_HIP_INCLUDE_DIR}" __HIP_PLATFORM_AMD__)
fleet_double(level_zero ze_loader 1 "${FLEET_LEVEL_ZERO_INCLUDE_DIR}")
# The loader's double does all the work, but loads a driver when the real one does.
fleet_double(card ze_intel_gpu 1 "${FLEET_LEVEL_ZERO_INCLUDE_DIR}")
fleet_double(amd_opencl OpenCL 1 "${FLEET_OPENCL_INCLUDE_DIR}" CL_TARGET_OPENCL_VERSION=120)
if(TARGET OpenCL)  # Beside the others, it would hide PoCL.
  set_target_properties(OpenCL PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/doubles/amd")
endif()
