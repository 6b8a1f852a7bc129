calve_library(push USES calve_ingest calve_files lib::xxhash TESTS_USE calve_ingest_testing)
