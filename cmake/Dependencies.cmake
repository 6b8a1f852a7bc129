# Everything comes from the environment that environment.yml describes.
find_package(Threads REQUIRED)
foreach(package fmt spdlog nlohmann_json simdjson yaml-cpp CLI11 roaring protobuf absl re2 GTest)
  find_package(${package} CONFIG REQUIRED)
endforeach()

# These have no CMake package, or one that drags in every optional dependency.
foreach(library arrow parquet rdkafka duckdb sqlite3 utf8proc z mimalloc curl aws-cpp-sdk-core aws-crt-cpp
                aws-cpp-sdk-s3 azure-core azure-identity azure-storage-common azure-storage-blobs pq lmdb xxhash
                crypto ssl zstd icuuc icui18n minizip orc)
  find_library(${library}_location ${library} REQUIRED)
  add_library(lib::${library} SHARED IMPORTED)
  set_target_properties(lib::${library} PROPERTIES IMPORTED_LOCATION ${${library}_location})
endforeach()
# It has no soname, so the program would otherwise name it by its path.
set_target_properties(lib::lmdb PROPERTIES IMPORTED_NO_SONAME TRUE)
