calve_library(iceberg USES calve_avro calve_storage simdjson::simdjson roaring::roaring TESTS_USE calve_storage_testing)
