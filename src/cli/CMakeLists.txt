calve_library(cli USES calve_gateway calve_sql calve_workload CLI11::CLI11)
set_source_files_properties(command_line.cc PROPERTIES COMPILE_DEFINITIONS CALVE_VERSION="${PROJECT_VERSION}")

add_executable(calve main.cc)
target_link_libraries(calve PRIVATE calve_allocator calve_cli)
