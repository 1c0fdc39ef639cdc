# `./dev conda` builds this with rattler-build, once for each MPI in variants.yaml.
context:
  version: 0.1.0
  # A folder with OpenPMIx's public headers, in place of libpmix-devel. Those of 4.2 or later will do.
  pmix_headers: ${{ env.get("DPM_PMIX_HEADERS", default="") }}

recipe:
  name: libdpm
  version: ${{ version }}

source:
  path: ../..

outputs:
  - package:
      name: libdpm
    build:
      string: mpi_${{ mpi }}_h${{ hash }}_0
      script:
        file: build.sh
        env:
          DPM_PMIX_HEADERS: ${{ pmix_headers }}
    requirements:
      build:
        - ${{ compiler("c") }}
        - ${{ compiler("cxx") }}
        - ${{ stdlib("c") }}
        - cmake >=3.25
        - ninja
        - pkg-config
        # For its headers, which the version that the MPIs need lacks. libdpm loads any later one.
        - libfabric 1.15.*
      host:
        # Intel MPI has MPICH's ABI.
        - ${{ "mpich" if mpi == "impi" else mpi }}
        - libhwloc >=2.9
        # hwloc.pc requires it.
        - libxml2-devel
        - libpmix >=4.2,<6
        - if: not pmix_headers
          then: libpmix-devel
        # Only their headers. libdpm loads UCX if it is there.
        - ucx >=1.13
        - libboost-headers >=1.74
        - fmt >=9.1
        - cereal >=1.3.2
        - cli11 >=2.1
        - nlohmann_json >=3.11
      run:
        - if: mpi == "impi"
          then: impi_rt >=2021.13
      ignore_run_exports:
        from_package:
          - libxml2-devel
          - ucx
          - libfabric
          - fmt
          - nlohmann_json
          - if: mpi == "impi"
            then: mpich
      run_exports:
        - ${{ pin_subpackage("libdpm", upper_bound="x.x") }}
    tests:
      - package_contents:
          bin: [dpm]
          include: [dpm.h, dpm.hpp]
          files: [lib/libdpm.so, lib/libdpm-core.so]
      # It starts a job that spawns.
      - script: dpm doctor

  - package:
      name: dpm
    build:
      noarch: python
      script: DPM_BUILD=none python -m pip install . --no-deps --no-build-isolation
    requirements:
      host: [python >=3.9, pip, setuptools, wheel]
      run:
        - python >=3.9
        - mpi4py >=3.1
        - libdpm ==${{ version }}
    tests:
      - python:
          imports: [dpm]
          pip_check: false

about:
  summary: Working dynamic process management for any MPI
