calve_library(sql USES calve_table calve_decode lib::duckdb TESTS_USE calve_table_testing)
