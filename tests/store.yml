# The S3 server that the tests keep tables in.
channels:
  - conda-forge
dependencies:
  - minio-server=2025.01.20
