find_program(FLEET_NPM npm REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
set(served app.css app.js icon.svg index.html)
list(TRANSFORM served PREPEND "${CMAKE_CURRENT_BINARY_DIR}/")
set(report "${CMAKE_CURRENT_BINARY_DIR}/report.html")
add_custom_command(
  OUTPUT ${served} "${report}"
  COMMAND "${PROJECT_SOURCE_DIR}/scripts/install-node-modules" .
  COMMAND "${FLEET_NPM}" run --silent build -- "${CMAKE_CURRENT_BINARY_DIR}"
  DEPENDS ${sources} build.js package-lock.json
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  VERBATIM)

add_library(fleet_web STATIC)
target_include_directories(fleet_web PRIVATE "${PROJECT_SOURCE_DIR}")
fleet_embed_files(fleet_web dashboard "${served}")
fleet_embed_files(fleet_web report_page "${report}")
