! ULFM under its own names, as a program that was written for Open MPI has it. Three ranks, of which the last dies.
program ulfm
#ifdef USE_MPI
  use mpi
  implicit none
#else
  implicit none
  include 'mpif.h'
#endif
  integer :: world, rest, group, request, rank, count, flag, error, code, failed, proc_failed, pending, revoked
  logical :: is_revoked
  interface
    integer(c_int) function error_classes(proc_failed, pending, revoked) bind(c, name='DPM_Ulfm_error_classes')
      use iso_c_binding, only: c_int
      integer(c_int) :: proc_failed, pending, revoked
    end function
  end interface

  call MPI_Init(error)
  error = error_classes(proc_failed, pending, revoked)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, error)
  call MPI_Comm_dup(MPI_COMM_WORLD, world, error)
  call MPI_Comm_rank(world, rank, error)
  flag = 1
  call MPIX_Comm_agree(world, flag, error)
  if (rank == 2) call kill(getpid(), 9)

  call MPI_Recv(flag, 1, MPI_INTEGER, 2, 0, world, MPI_STATUS_IGNORE, code)
  call MPI_Error_class(code, failed, error)
  call expect(failed == proc_failed, 'the class of a failure')
  call MPIX_Comm_get_failed(world, group, error)
  call MPI_Group_size(group, count, error)
  call expect(count == 1, 'the failed group')
  flag = 6 - rank
  call MPIX_Comm_agree(world, flag, code)
  call expect(code == proc_failed .and. flag == 4, 'an agreement before the acknowledgement')
  if (rank == 0) call MPIX_Comm_failure_ack(world, error)
  if (rank == 1) call MPIX_Comm_ack_failed(world, 3, count, error)
  call MPIX_Comm_failure_get_acked(world, group, error)
  call MPI_Group_size(group, count, error)
  call MPIX_Comm_iagree(world, flag, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, code)
  call expect(code == MPI_SUCCESS .and. count == 1, 'an agreement after it')

  if (rank == 0) call MPIX_Comm_revoke(world, error)
  call MPI_Recv(flag, 1, MPI_INTEGER, 0, 0, world, MPI_STATUS_IGNORE, code)
  call MPIX_Comm_is_revoked(world, is_revoked, error)
  call expect(code == revoked .and. is_revoked, 'the revocation')
  call MPIX_Comm_ishrink(world, rest, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call MPIX_Comm_shrink(rest, world, error)
  call MPI_Comm_size(world, count, error)
  print '(i0, a)', count, ' survive'
  call MPI_Finalize(error)

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) print *, 'FAIL: ', what
  end subroutine

end program
