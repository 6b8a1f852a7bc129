calve_library(files
              USES calve_iceberg calve_avro lib::arrow lib::parquet lib::z lib::zstd lib::icuuc lib::icui18n
                   lib::minizip lib::orc nlohmann_json::nlohmann_json
              TESTS_USE calve_storage_testing)
