# libdpm goes ahead of the MPI library, so that its definitions are the ones that the program gets.
function(dpm_example source)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE dpm_api MPI::MPI_C m)
endfunction()

dpm_example(demo.c)
dpm_example(farm.c)
dpm_example(elastic.c)
dpm_example(server.cpp)
dpm_example(coupled.c)
dpm_example(resilient.c)
