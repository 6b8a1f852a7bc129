calve_library(kafka USES calve_net lib::rdkafka)
