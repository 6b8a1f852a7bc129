calve_library(catalog USES calve_iceberg lib::sqlite3 lib::pq TESTS_USE calve_iceberg_testing calve_storage_testing
                                                                         calve_base_testing)
