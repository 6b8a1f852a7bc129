calve_library(net USES calve_base lib::curl lib::ssl lib::aws-cpp-sdk-core lib::aws-crt-cpp nlohmann_json::nlohmann_json)
