# The toolchain and the C++ libraries. ./dev installs them outside the checkout.
channels:
  - conda-forge
dependencies:
  # Tools. The GCC package supplies libstdc++ and the sysroot that Clang builds against.
  - gxx_linux-64=14.4
  - clang=22.1.0
  - clangxx=22.1.0
  - clang-tools=22.1.0
  - cmake=4.4
  - ninja=1.13
  - ccache=4
  - mold=2.40
  - patchelf=0.19
  - nodejs # only to fetch duckdb.h, which libduckdb ships without
  # Libraries
  - libarrow=25.0.0
  - libparquet=25.0.0
  - librdkafka=2.14.1
  - simdjson=4.6.11
  - libprotobuf=7.35.1
  - re2=2025.11
  - libcurl=8
  - cpp-httplib=0.43
  - jwt-cpp=0.7
  - aws-sdk-cpp=1.11
  - azure-storage-blobs-cpp=12
  - azure-identity-cpp=1
  - libduckdb=1.5.1
  - libsqlite=3
  - libpq=18
  - croaring=4.7
  - lmdb=0.9
  - xxhash=0.8
  - libabseil # at the version that libprotobuf needs
  - openssl=3
  - libutf8proc=2.11
  - zlib=1.3
  - zstd=1.5
  - icu=78
  - minizip=4.0.10 # 4.2 brings a GoogleTest of its own, which overwrites ours
  - cli11=2.7
  - yaml-cpp=0.8
  - spdlog=1.17
  - fmt=12.1
  - nlohmann_json=3.12
  - mimalloc=3.2
  - gtest=1.18
