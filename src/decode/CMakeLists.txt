calve_library(decode USES calve_iceberg calve_avro calve_protobuf lib::arrow simdjson::simdjson)

# Each format has a Kind, a Step and a Describer of its own, so their files are compiled apart.
set_target_properties(calve_decode PROPERTIES UNITY_BUILD_MODE GROUP)
file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
foreach(file IN LISTS files)
  string(REGEX MATCH "^(avro|json|protobuf)" format ${file})
  set_source_files_properties(${file} PROPERTIES UNITY_GROUP "${format}_files")
endforeach()
