! Uses a resilient MPI_COMM_WORLD through the interface that is chosen when it is compiled.
program world
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#if defined(MPIF_H)
  include 'mpif.h'
#endif
  integer :: rank, ranks, total, code
  integer(kind=MPI_ADDRESS_KIND) :: appnum
  logical :: is_set

  call MPI_Init(code)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, code)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, code)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, appnum, is_set, code)
  call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, code)
  print '(4(A, I0))', 'rank ', rank, ' of ', ranks, ', program ', appnum, ', sum ', total
  call MPI_Finalize(code)
end program
