# The instrumented builds that scripts/sanitize and scripts/fuzz make, with Clang.
set(FLEET_SANITIZE "" CACHE STRING "Instrument everything: address (with undefined behaviour), thread or fuzz")
if(NOT FLEET_SANITIZE)
  return()
endif()

set(address -fsanitize=address,undefined -fno-sanitize-recover=all)
if(FLEET_SANITIZE STREQUAL "address")
  set(instrumentation ${address})
elseif(FLEET_SANITIZE STREQUAL "fuzz")
  set(instrumentation ${address} -fsanitize=fuzzer-no-link)
elseif(FLEET_SANITIZE STREQUAL "thread")
  set(instrumentation -fsanitize=thread)
else()
  message(FATAL_ERROR "FLEET_SANITIZE is address, thread or fuzz, not ${FLEET_SANITIZE}")
endif()
add_compile_options(${instrumentation} -g1 -fno-omit-frame-pointer)
# GCC 12's own stable_sort calls what it has deprecated.
add_compile_options(-Wno-deprecated-declarations)
add_link_options(${instrumentation})
# An index past a string's or a view's end is often still inside its allocation, where ASan sees nothing.
add_compile_definitions(_GLIBCXX_ASSERTIONS)

# Precompiled headers halve the time of a build without optimisation.
function(fleet_precompile_headers)
  foreach(target IN LISTS ARGN)
    if(TARGET ${target})
      # Not the JSON library alone, whose conversions would then be instantiated before ours are declared.
      target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <filesystem> <fmt/format.h>
                                "${PROJECT_SOURCE_DIR}/shared/base/json.hpp")
      target_compile_options(${target} PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
    endif()
  endforeach()
endfunction()
cmake_language(DEFER CALL fleet_precompile_headers fleet_shared fleet_agent fleet_cli fleet_coordinator unit_tests)

# fleet_partial_program(NAME PATTERN...) builds a program from a few sources in place of the libraries. The linker drops
# the functions that it does not reach, so what those call may be left out.
function(fleet_partial_program name)
  list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(${name} EXCLUDE_FROM_ALL ${sources})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_compile_options(${name} PRIVATE -ffunction-sections -fdata-sections)
  target_link_options(${name} PRIVATE -fuse-ld=bfd -Wl,--gc-sections)  # mold asks for symbols before it drops their users.
  target_link_libraries(${name} PRIVATE Boost::headers fmt::fmt OpenSSL::Crypto spdlog::spdlog Threads::Threads)
  fleet_precompile_headers(${name})
  fleet_join_sources(${name})
endfunction()
