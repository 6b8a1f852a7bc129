calve_library(ingest USES calve_refine calve_kafka calve_control re2::re2
              TESTS_USE calve_shape_testing calve_storage_testing)
