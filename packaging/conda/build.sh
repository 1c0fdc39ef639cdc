#!/usr/bin/env bash
set -euo pipefail

if [[ -n $DPM_PMIX_HEADERS ]]; then
  mkdir pmix
  cp "$DPM_PMIX_HEADERS"/pmix*.h pmix
  printf '%s\n' 'Name: pmix' 'Description: OpenPMIx' 'Version: 4.2' "Cflags: -I$PWD/pmix" "Libs: -L$PREFIX/lib -lpmix" \
    "prefix=$PWD/pmix" >pmix/pmix.pc
  export PKG_CONFIG_PATH=$PWD/pmix:${PKG_CONFIG_PATH:-}
fi

mkdir ofi
cp -r "$BUILD_PREFIX/include/rdma" ofi
printf '%s\n' 'Name: libfabric' 'Description: libfabric' 'Version: 1.15' "Cflags: -I$PWD/ofi" >ofi/libfabric.pc
export PKG_CONFIG_PATH=$PWD/ofi:${PKG_CONFIG_PATH:-}

read -ra toolchain <<<"$CMAKE_ARGS"
# CXXFLAGS has the optimization.
cmake -B build -GNinja "${toolchain[@]}" -DCMAKE_BUILD_TYPE=None -DCMAKE_INSTALL_PREFIX="$PREFIX" -DMPI_HOME="$PREFIX" \
  -DDPM_BUILD_TESTS=OFF
cmake --build build --parallel "$CPU_COUNT" -- -k 0
cmake --install build --strip
