# What `cmake --install` installs, and the .deb that CPack makes of it.
include(GNUInstallDirs)
set(packaging ${PROJECT_SOURCE_DIR}/deploy/debian)
set(CMAKE_SKIP_INSTALL_ALL_DEPENDENCY ON) # Nothing but the program is installed, so the tests need not be built.

if(NOT CMAKE_CROSSCOMPILING AND NOT HALOD_SANITIZE)
  set(man_page ${PROJECT_BINARY_DIR}/halod.1.gz)
  set_property(TARGET halod APPEND PROPERTY LINK_DEPENDS ${packaging}/make-man-page.sh)
  add_custom_command(TARGET halod POST_BUILD BYPRODUCTS ${man_page} VERBATIM
                     COMMAND ${packaging}/make-man-page.sh $<TARGET_FILE:halod> ${man_page})
  install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

install(TARGETS halod)
# GPUs need NVRTC at run time, so it goes along, in a folder that only halod looks in.
if(HALOD_HAS_CUDA)
  file(REAL_PATH ${HALOD_NVRTC} nvrtc)
  cmake_path(GET nvrtc PARENT_PATH nvrtc_folder)
  file(GLOB builtins ${nvrtc_folder}/libnvrtc-builtins.so.${HALOD_CUDA_MAJOR}.*)
  install(FILES ${nvrtc} DESTINATION lib/halod RENAME libnvrtc.so.${HALOD_CUDA_MAJOR})
  install(FILES ${builtins} DESTINATION lib/halod)
  # So does the UCX that scripts/fetch-ucx.sh has put there, which then takes the place of the system's.
  install(DIRECTORY ${PROJECT_BINARY_DIR}/ucx/lib/ DESTINATION lib/halod OPTIONAL)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/ucx/licenses TYPE DOC OPTIONAL)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/ucx/driver-stubs)
  set_target_properties(halod PROPERTIES BUILD_RPATH ${nvrtc_folder} INSTALL_RPATH "$ORIGIN/../lib/halod")
endif()
install(FILES ${packaging}/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME halod)
install(FILES ${packaging}/halod.service ${packaging}/halod-worker.service DESTINATION lib/systemd/system)
install(FILES ${packaging}/halod.sysusers DESTINATION lib/sysusers.d RENAME halod.conf)
install(FILES README.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY clients/curl DESTINATION ${CMAKE_INSTALL_DOCDIR}/clients USE_SOURCE_PERMISSIONS)
# Only the .deb writes outside the prefix.
install(FILES ${packaging}/halod.default DESTINATION /etc/default RENAME halod COMPONENT etc EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} halod ALL / ${PROJECT_BINARY_DIR} halod etc /)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The halod project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "service that keeps very large arrays resident and smooths them")
set(CPACK_PACKAGE_DESCRIPTION "halod holds arrays on GPUs or in host memory, and filters them with the\n\
results of scipy.ndimage, from the command line or over HTTP.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
# The program is not linked to GDAL, so dpkg-shlibdeps does not see it.
if(HALOD_GDAL_FILE)
  execute_process(COMMAND dpkg-query --search ${HALOD_GDAL_FILE} OUTPUT_VARIABLE owner ERROR_QUIET)
  if(owner MATCHES "^([^:]+):")
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", ${CMAKE_MATCH_1}")
  endif()
endif()
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${packaging}/control/*)
include(CPack)
