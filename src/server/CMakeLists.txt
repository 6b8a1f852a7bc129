calve_library(server USES calve_service)

set(description ${PROJECT_SOURCE_DIR}/docs/openapi.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${description})
file(READ ${description} text)
file(CONFIGURE OUTPUT openapi.cc @ONLY CONTENT [[
#include "server/openapi.h"
std::string_view calve::server::openapi_description() { return R"json(@text@)json"; }
]])
target_sources(calve_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/openapi.cc)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/openapi.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
