calve_library(storage USES calve_net lib::aws-cpp-sdk-s3 lib::azure-core lib::azure-identity lib::azure-storage-common
                           lib::azure-storage-blobs
              TESTS_USE calve_base_testing)
