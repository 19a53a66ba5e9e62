# fleet_embed(TARGET FUNCTION PATTERN) compiles the text files that match PATTERN into TARGET, sorted by name, as
#   std::span<const fleet::EmbeddedFile> fleet::embedded::FUNCTION();
function(fleet_embed target function pattern)
  file(GLOB files CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${pattern}")
  fleet_embed_files(${target} ${function} "${files}")
endfunction()

# The same for a list of files, which the build may have yet to make.
function(fleet_embed_files target function files)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/embedded_${function}.cpp")
  add_custom_command(
    OUTPUT "${source}"
    COMMAND "${CMAKE_COMMAND}" "-DFILES=${files}" "-DFUNCTION=${function}" "-DOUTPUT=${source}"
            -P "${PROJECT_SOURCE_DIR}/cmake/WriteEmbedded.cmake"
    DEPENDS ${files} "${PROJECT_SOURCE_DIR}/cmake/WriteEmbedded.cmake"
    VERBATIM)
  target_sources(${target} PRIVATE "${source}")
endfunction()
