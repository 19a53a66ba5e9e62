# What `cmake --install` installs, and the Debian package of it that scripts/make-deb makes.
install(TARGETS fleet-coordinator fleet-agent fleetctl DESTINATION bin)
install(PROGRAMS deploy/systemd/fleet-admin deploy/systemd/fleet-join DESTINATION bin)

install(FILES deploy/systemd/fleet-agent.service deploy/systemd/fleet-backup.service deploy/systemd/fleet-backup.timer
              deploy/systemd/fleet-coordinator.service DESTINATION lib/systemd/system)
install(FILES deploy/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME gpufleet.conf)
install(FILES deploy/systemd/tmpfiles.conf DESTINATION lib/tmpfiles.d RENAME gpufleet.conf)

# Laid out as in the source, so that the manual's links hold.
install(FILES LICENSE README.md DESTINATION share/gpufleet)
install(FILES CHANGELOG.md DESTINATION share/gpufleet)
install(DIRECTORY deploy docs examples schemas DESTINATION share/gpufleet
        PATTERN .* EXCLUDE PATTERN __pycache__ EXCLUDE)
install(FILES LICENSE DESTINATION share/doc/gpufleet RENAME copyright)

find_program(FLEET_PYTHON3 python3 HINTS /usr/bin REQUIRED)
install(CODE "
  execute_process(
    COMMAND \"${FLEET_PYTHON3}\" \"${PROJECT_SOURCE_DIR}/scripts/completions.py\"
            \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/share\"
            \"$<TARGET_FILE:fleet-coordinator>\" \"$<TARGET_FILE:fleet-agent>\" \"$<TARGET_FILE:fleetctl>\"
    OUTPUT_VARIABLE completions COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL \"[^\\n]+\" completions \"\${completions}\")
  list(TRANSFORM completions PREPEND \"\${CMAKE_INSTALL_PREFIX}/share/\")
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES \${completions})")

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The gpufleet maintainers" CACHE STRING "The Debian package's Maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "CI for GPU kernels")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Tests kernels across ops, dtypes and arches, on one machine or on a fleet,
and gives one verdict on their results and speed. This package holds the
coordinator, the agent and fleetctl. The manual is in /usr/share/gpufleet.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "bubblewrap, python3, python3-numpy, systemd-standalone-sysusers | systemd-sysusers, \
systemd-standalone-tmpfiles | systemd-tmpfiles")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, git, postgresql")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "git-lfs, ocl-icd-libopencl1, python3-pytest, python3-torch, skopeo, umoci")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_SOURCE_DIR}/deploy/debian/*")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
