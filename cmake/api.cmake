# The files that the program carries within it.
set_source_files_properties(api/routes/service.c PROPERTIES OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/api/openapi.json)
file(GLOB dashboard_files CONFIGURE_DEPENDS api/dashboard/*)
set_source_files_properties(api/routes/dashboard.c PROPERTIES OBJECT_DEPENDS "${dashboard_files}")

# cmake/formats.cmake has looked for it.
if(TARGET PkgConfig::PNG)
  target_compile_definitions(halod_api PRIVATE HALOD_HAS_PNG)
endif()
