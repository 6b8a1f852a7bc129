calve_library(upsert USES calve_shape absl::flat_hash_map lib::lmdb lib::xxhash lib::crypto
              TESTS_USE calve_shape_testing)
