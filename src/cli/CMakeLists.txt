calve_library(cli USES calve_server calve_sql calve_workload)

add_executable(calve main.cc)
target_compile_definitions(calve PRIVATE CALVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(calve PRIVATE calve_allocator calve_cli CLI11::CLI11)
