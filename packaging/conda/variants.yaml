mpi: [openmpi, mpich, impi, mvapich]

c_compiler: [gcc]
cxx_compiler: [gxx]
c_compiler_version: ["14"]
cxx_compiler_version: ["14"]

# The glibc of RHEL 8.
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
