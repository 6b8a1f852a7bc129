# DuckDB and ClickHouse. DuckDB checks its makers' signature on each extension as it loads it.
channels:
  - conda-forge
dependencies:
  - python=3.13
  - pip
  - pip:
      - chdb==4.5.1
      - duckdb==1.5.5
      - duckdb-extension-avro==1.5.5
      - duckdb-extension-httpfs==1.5.5
      - duckdb-extension-iceberg==1.5.5
      - pytz
