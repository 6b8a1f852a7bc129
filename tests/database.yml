# The database that the tests mirror, apart from tests/environment.yml because its libraries would hold that back.
channels:
  - conda-forge
dependencies:
  - postgresql=18
