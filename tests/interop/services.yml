# An outside REST catalog, and what installs the emulators of Azure's and Google's stores.
channels:
  - conda-forge
dependencies:
  - seaweedfs=4.18
  - nodejs=22
  - go-nocgo=1
