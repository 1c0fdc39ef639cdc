! The demo's worker, in Fortran. Build it with plain mpifort: a child gets libdpm from its parent.
program worker
  use, intrinsic :: iso_c_binding, only: c_double, c_long
  use mpi_f08
  implicit none
  type(MPI_Comm) :: manager
  integer :: rank, ranks
  integer(c_long) :: strips, strip
  real(c_double) :: area, unused

  call MPI_Init()
  call MPI_Comm_get_parent(manager)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call MPI_Bcast(strips, 1, MPI_INTEGER8, 0, manager)
  area = 0
  do strip = rank, strips - 1, ranks
    area = area + 4 / (1 + ((strip + 0.5_c_double) / strips)**2) / strips
  end do
  call MPI_Reduce(area, unused, 1, MPI_DOUBLE_PRECISION, MPI_SUM, 0, manager)
  call MPI_Comm_disconnect(manager)
  call MPI_Finalize()
end program
