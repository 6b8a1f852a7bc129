# Trino, with the Java that it asks for and the Python that its launcher runs on.
channels:
  - conda-forge
dependencies:
  - trino-server=434
  - python=3.13
