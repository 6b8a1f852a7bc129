calve_library(server USES calve_service)
