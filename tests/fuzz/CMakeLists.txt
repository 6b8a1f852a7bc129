file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(fuzz ${sources})
target_link_libraries(fuzz PRIVATE calve_service calve_sql calve_storage_testing calve_files_testing)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
target_precompile_headers(fuzz REUSE_FROM precompiled)

# Only the folders that parse tell the fuzzer which branches they take, since that slows their tests.
foreach(folder base avro protobuf iceberg decode shape sql files)
  target_compile_options(calve_${folder} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
endforeach()
