calve_library(base USES fmt::fmt spdlog::spdlog lib::utf8proc lib::arrow lib::crypto simdjson::simdjson
                        Threads::Threads)
target_compile_definitions(calve_base_testing PRIVATE CALVE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# For programs to link. The sanitizers need their own allocator, so it is empty in their build.
add_library(calve_allocator INTERFACE)
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  target_sources(calve_allocator INTERFACE allocator/mimalloc.cc)
  target_link_libraries(calve_allocator INTERFACE lib::mimalloc)
endif()
