calve_library(upsert USES calve_shape calve_control absl::flat_hash_map lib::lmdb lib::xxhash lib::crypto
              TESTS_USE calve_shape_testing)
# Under a sanitizer Abseil's headers change the layout of its hash tables, and its library does not follow.
target_compile_definitions(calve_upsert PRIVATE NDEBUG_SANITIZER)
