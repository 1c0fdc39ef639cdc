# As source, since a compiled module fits only the compiler that made it.
install(FILES dpm.f90 DESTINATION include)
