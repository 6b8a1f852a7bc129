cmake_minimum_required(VERSION 3.30)
project(calve VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_compile_options(-Wall -Wextra -Wshadow -Wimplicit-fallthrough -Werror -Wno-missing-field-initializers)
# The loader looks for each symbol in each library in turn, so the many that packages drag in slow every start.
add_link_options(LINKER:--as-needed)
include_directories(src)

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)
include(cmake/Library.cmake)

foreach(folder IN LISTS CALVE_FOLDERS)
  add_subdirectory(src/${folder})
endforeach()
add_subdirectory(bench)
if(NOT CMAKE_BUILD_TYPE STREQUAL "Release")
  add_subdirectory(tests/fuzz)
endif()
