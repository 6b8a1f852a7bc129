# shellcheck shell=bash
# Installs what ./dev needs into a cache outside the checkout. Sourced by ./dev.

cache=${CALVE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/calve}
micromamba_release=https://github.com/mamba-org/micromamba-releases/releases/download/2.3.3-0
duckdb_header_package=duckdb@1.4.4

say() { printf '\033[1m==> %s\033[0m\n' "$*" >&2; }
fail() {
  echo "dev: $*" >&2
  exit 1
}

# Prints the path of a conda-compatible installer, fetching micromamba if there is none.
installer() {
  local name fetched=$cache/bin/micromamba
  for name in micromamba mamba conda "$fetched"; do
    command -v "$name" && return
  done
  say "Fetching micromamba"
  mkdir -p "$cache/bin"
  curl -fsSL -o "$fetched.part" "$micromamba_release/micromamba-linux-64" ||
    fail "cannot fetch micromamba; put micromamba, mamba or conda on PATH"
  local published
  published=$(curl -fsSL "$micromamba_release/micromamba-linux-64.sha256")
  echo "${published%% *}  $fetched.part" | sha256sum --check --quiet >&2 ||
    fail "the micromamba download does not match its published checksum"
  chmod +x "$fetched.part"
  mv "$fetched.part" "$fetched"
  echo "$fetched"
}

# cached NAME INSTALL FILE... prints a folder that the function INSTALL has filled. The folder is
# named for the contents of the files, so a changed pin gets a fresh one.
cached() {
  local name=$1 install=$2
  shift 2
  local folder
  folder=$cache/$name-$(cat "$@" | sha256sum | cut -c1-12)
  mkdir -p "$cache"
  (
    flock 9
    if [[ ! -e $folder/.complete ]]; then
      say "Installing the $name into $folder"
      rm -rf "$folder"
      "$install" "$folder" "$@" >&2
      touch "$folder/.complete"
    fi
  ) 9>"$cache/$name.lock"
  realpath "$folder"
}

create_conda_environment() {
  local tool
  tool=$(installer)
  "$tool" env create --quiet --yes --prefix "$1" --file "$2"
}

install_toolchain() {
  create_conda_environment "$1" "$2"
  (
    cd "$(mktemp -d)" || exit
    PATH=$1/bin:$PATH npm pack --silent "$duckdb_header_package" >archive-name
    tar -xzOf "$(<archive-name)" package/src/duckdb/src/include/duckdb.h >"$1/include/duckdb.h"
    rm -rf "$PWD"
  )
}

use_toolchain() {
  [[ $(uname -sm) == "Linux x86_64" ]] || fail "Calve builds on Linux x86-64 only"
  CALVE_TOOLCHAIN=$(cached toolchain install_toolchain environment.yml)
  export CALVE_TOOLCHAIN PATH=$CALVE_TOOLCHAIN/bin:$PATH
  export CCACHE_DIR=$cache/ccache CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
}
