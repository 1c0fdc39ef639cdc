! libdpm's extensions for Fortran: `use dpm` goes with `use mpi`, and `use dpm_f08` with `use mpi_f08`.
! Compile this file with your program, and link libdpm. dpm.h has each call's contract.
!
! The calls take dpm.h's arguments and then an optional ierror. Strings and argument lists are as in MPI_COMM_SPAWN.
! Declare what a nonblocking call writes later ASYNCHRONOUS: a communicator, error codes, a flag or an exit code.
!
! ULFM's calls are named DPM_Comm_revoke and so on here. Some MPIs' modules declare a part of the MPIX_ names, and a
! second declaration would make those ambiguous.

! What does not depend on the type of MPI's handles. Programs do not use this module.
module dpm_common
  use, intrinsic :: iso_c_binding
  use mpi, only: MPI_MAX_PROCESSOR_NAME
  implicit none
  private :: MPI_MAX_PROCESSOR_NAME

  type :: DPM_Job
    type(c_ptr) :: handle = c_null_ptr
  end type
  type(DPM_Job), parameter :: DPM_JOB_NULL = DPM_Job(c_null_ptr)

  integer, parameter :: DPM_MAX_JOB_NAME = 64
  integer, parameter :: DPM_STATE_RUNNING = 0, DPM_STATE_EXITED = 1, DPM_STATE_KILLED = 2, DPM_STATE_LOST = 3

  interface operator(==)
    module procedure are_same_job
  end interface
  interface operator(/=)
    module procedure are_different_jobs
  end interface

  ! In libdpm. A call that may get MPI_ARGV_NULL or MPI_ERRCODES_IGNORE gets that too, to know it by its address.
  interface
    integer(c_int) function c_ispawn(command, command_length, argv, argv_length, argv_null, maxprocs, info, root, &
        comm, intercomm, codes, codes_ignore, request) bind(c, name="DPM_Fortran_ispawn")
      import
      character(kind=c_char) :: command(*), argv(*), argv_null(*)
      integer(c_int), value :: command_length, argv_length, maxprocs, info, root, comm
      integer(c_int), asynchronous :: intercomm, codes(*)
      integer(c_int) :: codes_ignore(*), request
    end function
    integer(c_int) function c_ispawn_multiple(count, commands, command_length, argvs, argv_length, argvs_null, &
        maxprocs, infos, root, comm, intercomm, codes, codes_ignore, request) &
        bind(c, name="DPM_Fortran_ispawn_multiple")
      import
      integer(c_int), value :: count, command_length, argv_length, root, comm
      character(kind=c_char) :: commands(*), argvs(*), argvs_null(*)
      integer(c_int) :: maxprocs(*), codes_ignore(*), request
      type(*) :: infos(*)
      integer(c_int), asynchronous :: intercomm, codes(*)
    end function
    integer(c_int) function c_iaccept(port, length, info, root, comm, newcomm, request) &
        bind(c, name="DPM_Fortran_iaccept")
      import
      character(kind=c_char) :: port(*)
      integer(c_int), value :: length, info, root, comm
      integer(c_int), asynchronous :: newcomm
      integer(c_int) :: request
    end function
    integer(c_int) function c_iconnect(port, length, info, root, comm, newcomm, request) &
        bind(c, name="DPM_Fortran_iconnect")
      import
      character(kind=c_char) :: port(*)
      integer(c_int), value :: length, info, root, comm
      integer(c_int), asynchronous :: newcomm
      integer(c_int) :: request
    end function
    integer(c_int) function c_idisconnect(comm, request) bind(c, name="DPM_Fortran_idisconnect")
      import
      integer(c_int) :: comm, request
    end function
    integer(c_int) function c_get_job(comm, job) bind(c, name="DPM_Fortran_get_job")
      import
      integer(c_int), value :: comm
      type(c_ptr) :: job
    end function
    integer(c_int) function c_job_iwait(job, exit_code, request) bind(c, name="DPM_Fortran_job_iwait")
      import
      type(c_ptr), value :: job
      integer(c_int), asynchronous :: exit_code
      integer(c_int) :: request
    end function
    integer(c_int) function c_get_failed(comm, group) bind(c, name="DPM_Fortran_get_failed")
      import
      integer(c_int), value :: comm
      integer(c_int) :: group
    end function
    integer(c_int) function c_shrink(comm, newcomm) bind(c, name="DPM_Fortran_shrink")
      import
      integer(c_int), value :: comm
      integer(c_int) :: newcomm
    end function
    integer(c_int) function c_job_free(job) bind(c, name="DPM_Job_free")
      import
      type(c_ptr) :: job
    end function
    integer(c_int) function c_job_get_name(job, name, length) bind(c, name="DPM_Job_get_name")
      import
      type(c_ptr), value :: job
      character(kind=c_char) :: name(*)
      integer(c_int) :: length
    end function
    integer(c_int) function c_job_size(job, size) bind(c, name="DPM_Job_size")
      import
      type(c_ptr), value :: job
      integer(c_int) :: size
    end function
    integer(c_int) function c_job_get_host(job, rank, name, length) bind(c, name="DPM_Job_get_host")
      import
      type(c_ptr), value :: job
      integer(c_int), value :: rank
      character(kind=c_char) :: name(*)
      integer(c_int) :: length
    end function
    integer(c_int) function c_job_get_pid(job, rank, pid) bind(c, name="DPM_Job_get_pid")
      import
      type(c_ptr), value :: job
      integer(c_int), value :: rank
      integer(c_int) :: pid
    end function
    integer(c_int) function c_job_get_state(job, rank, state, detail) bind(c, name="DPM_Job_get_state")
      import
      type(c_ptr), value :: job
      integer(c_int), value :: rank
      integer(c_int) :: state, detail
    end function
    integer(c_int) function c_job_signal(job, number) bind(c, name="DPM_Job_signal")
      import
      type(c_ptr), value :: job
      integer(c_int), value :: number
    end function
    integer(c_int) function c_job_wait(job, exit_code) bind(c, name="DPM_Job_wait")
      import
      type(c_ptr), value :: job
      integer(c_int) :: exit_code
    end function
    integer(c_int) function c_error_classes(failed, pending, revoked) bind(c, name="DPM_Ulfm_error_classes")
      import
      integer(c_int) :: failed, pending, revoked
    end function
    subroutine ulfm_ishrink(comm, newcomm, request, code) bind(c, name="mpix_comm_ishrink_")
      import
      integer(c_int) :: comm, request, code
      integer(c_int), asynchronous :: newcomm
    end subroutine
    subroutine ulfm_revoke(comm, code) bind(c, name="mpix_comm_revoke_")
      import
      integer(c_int) :: comm, code
    end subroutine
    subroutine ulfm_is_revoked(comm, flag, code) bind(c, name="mpix_comm_is_revoked_")
      import
      integer(c_int) :: comm, flag, code
    end subroutine
    subroutine ulfm_agree(comm, flag, code) bind(c, name="mpix_comm_agree_")
      import
      integer(c_int) :: comm, flag, code
    end subroutine
    subroutine ulfm_iagree(comm, flag, request, code) bind(c, name="mpix_comm_iagree_")
      import
      integer(c_int) :: comm, request, code
      integer(c_int), asynchronous :: flag
    end subroutine
    subroutine ulfm_ack_failed(comm, count, acknowledged, code) bind(c, name="mpix_comm_ack_failed_")
      import
      integer(c_int) :: comm, count, acknowledged, code
    end subroutine
    subroutine ulfm_failure_ack(comm, code) bind(c, name="mpix_comm_failure_ack_")
      import
      integer(c_int) :: comm, code
    end subroutine
    subroutine ulfm_failure_get_acked(comm, group, code) bind(c, name="mpix_comm_failure_get_acked_")
      import
      integer(c_int) :: comm, group, code
    end subroutine
  end interface

contains

  subroutine give(code, ierror)
    integer, intent(in) :: code
    integer, intent(out), optional :: ierror
    if (present(ierror)) ierror = code
  end subroutine

  logical function are_same_job(one, other)
    type(DPM_Job), intent(in) :: one, other
    are_same_job = transfer(one%handle, 0_c_intptr_t) == transfer(other%handle, 0_c_intptr_t)
  end function

  logical function are_different_jobs(one, other)
    type(DPM_Job), intent(in) :: one, other
    are_different_jobs = .not. are_same_job(one, other)
  end function

  subroutine DPM_Job_free(job, ierror)
    type(DPM_Job), intent(inout) :: job
    integer, intent(out), optional :: ierror
    call give(c_job_free(job%handle), ierror)
  end subroutine

  subroutine DPM_Job_get_name(job, name, resultlen, ierror)
    type(DPM_Job), intent(in) :: job
    character(len=*), intent(out) :: name
    integer, intent(out) :: resultlen
    integer, intent(out), optional :: ierror
    character(len=DPM_MAX_JOB_NAME) :: text
    resultlen = 0
    call give(c_job_get_name(job%handle, text, resultlen), ierror)
    name = text(:resultlen)
  end subroutine

  subroutine DPM_Job_size(job, size, ierror)
    type(DPM_Job), intent(in) :: job
    integer, intent(out) :: size
    integer, intent(out), optional :: ierror
    call give(c_job_size(job%handle, size), ierror)
  end subroutine

  subroutine DPM_Job_get_host(job, rank, name, resultlen, ierror)
    type(DPM_Job), intent(in) :: job
    integer, intent(in) :: rank
    character(len=*), intent(out) :: name
    integer, intent(out) :: resultlen
    integer, intent(out), optional :: ierror
    character(len=MPI_MAX_PROCESSOR_NAME + 1) :: text
    resultlen = 0
    call give(c_job_get_host(job%handle, rank, text, resultlen), ierror)
    name = text(:resultlen)
  end subroutine

  subroutine DPM_Job_get_pid(job, rank, pid, ierror)
    type(DPM_Job), intent(in) :: job
    integer, intent(in) :: rank
    integer, intent(out) :: pid
    integer, intent(out), optional :: ierror
    call give(c_job_get_pid(job%handle, rank, pid), ierror)
  end subroutine

  subroutine DPM_Job_get_state(job, rank, state, detail, ierror)
    type(DPM_Job), intent(in) :: job
    integer, intent(in) :: rank
    integer, intent(out) :: state, detail
    integer, intent(out), optional :: ierror
    call give(c_job_get_state(job%handle, rank, state, detail), ierror)
  end subroutine

  subroutine DPM_Job_signal(job, signal_number, ierror)
    type(DPM_Job), intent(in) :: job
    integer, intent(in) :: signal_number
    integer, intent(out), optional :: ierror
    call give(c_job_signal(job%handle, signal_number), ierror)
  end subroutine

  subroutine DPM_Job_wait(job, exit_code, ierror)
    type(DPM_Job), intent(in) :: job
    integer, intent(out) :: exit_code
    integer, intent(out), optional :: ierror
    call give(c_job_wait(job%handle, exit_code), ierror)
  end subroutine

  subroutine DPM_Ulfm_error_classes(proc_failed, proc_failed_pending, revoked, ierror)
    integer, intent(out) :: proc_failed, proc_failed_pending, revoked
    integer, intent(out), optional :: ierror
    call give(c_error_classes(proc_failed, proc_failed_pending, revoked), ierror)
  end subroutine
end module

module dpm
  use mpi, only: MPI_ARGV_NULL, MPI_ARGVS_NULL, MPI_ERRCODES_IGNORE
  use dpm_common
  implicit none
  private
  public :: DPM_Job, DPM_JOB_NULL, operator(==), operator(/=), DPM_MAX_JOB_NAME, DPM_STATE_RUNNING, &
      DPM_STATE_EXITED, DPM_STATE_KILLED, DPM_STATE_LOST, DPM_Job_free, DPM_Job_get_name, DPM_Job_size, &
      DPM_Job_get_host, DPM_Job_get_pid, DPM_Job_get_state, DPM_Job_signal, DPM_Job_wait, DPM_Ulfm_error_classes
  public :: DPM_Comm_ispawn, DPM_Comm_ispawn_multiple, DPM_Comm_iaccept, DPM_Comm_iconnect, DPM_Comm_idisconnect, &
      DPM_Comm_get_job, DPM_Job_iwait, DPM_Comm_get_failed, DPM_Comm_shrink, DPM_Comm_ishrink, DPM_Comm_revoke, &
      DPM_Comm_is_revoked, DPM_Comm_agree, DPM_Comm_iagree, DPM_Comm_ack_failed, DPM_Comm_failure_ack, &
      DPM_Comm_failure_get_acked

contains

  subroutine DPM_Comm_ispawn(command, argv, maxprocs, info, root, comm, intercomm, array_of_errcodes, request, ierror)
    character(len=*), intent(in) :: command, argv(*)
    integer, intent(in) :: maxprocs, info, root, comm
    integer, intent(out), asynchronous :: intercomm
    integer, asynchronous :: array_of_errcodes(*)
    integer, intent(out) :: request
    integer, intent(out), optional :: ierror
    call give(c_ispawn(command, len(command), argv, len(argv), MPI_ARGV_NULL, maxprocs, info, root, comm, &
        intercomm, array_of_errcodes, MPI_ERRCODES_IGNORE, request), ierror)
  end subroutine

  subroutine DPM_Comm_ispawn_multiple(count, array_of_commands, array_of_argv, array_of_maxprocs, array_of_info, &
      root, comm, intercomm, array_of_errcodes, request, ierror)
    integer, intent(in) :: count, array_of_maxprocs(*), array_of_info(*), root, comm
    character(len=*), intent(in) :: array_of_commands(*), array_of_argv(count, *)
    integer, intent(out), asynchronous :: intercomm
    integer, asynchronous :: array_of_errcodes(*)
    integer, intent(out) :: request
    integer, intent(out), optional :: ierror
    call give(c_ispawn_multiple(count, array_of_commands, len(array_of_commands), array_of_argv, &
        len(array_of_argv), MPI_ARGVS_NULL, array_of_maxprocs, array_of_info, root, comm, intercomm, &
        array_of_errcodes, MPI_ERRCODES_IGNORE, request), ierror)
  end subroutine

  subroutine DPM_Comm_iaccept(port_name, info, root, comm, newcomm, request, ierror)
    character(len=*), intent(in) :: port_name
    integer, intent(in) :: info, root, comm
    integer, intent(out), asynchronous :: newcomm
    integer, intent(out) :: request
    integer, intent(out), optional :: ierror
    call give(c_iaccept(port_name, len(port_name), info, root, comm, newcomm, request), ierror)
  end subroutine

  subroutine DPM_Comm_iconnect(port_name, info, root, comm, newcomm, request, ierror)
    character(len=*), intent(in) :: port_name
    integer, intent(in) :: info, root, comm
    integer, intent(out), asynchronous :: newcomm
    integer, intent(out) :: request
    integer, intent(out), optional :: ierror
    call give(c_iconnect(port_name, len(port_name), info, root, comm, newcomm, request), ierror)
  end subroutine

  subroutine DPM_Comm_idisconnect(comm, request, ierror)
    integer, intent(inout) :: comm
    integer, intent(out) :: request
    integer, intent(out), optional :: ierror
    call give(c_idisconnect(comm, request), ierror)
  end subroutine

  subroutine DPM_Comm_get_job(intercomm, job, ierror)
    integer, intent(in) :: intercomm
    type(DPM_Job), intent(out) :: job
    integer, intent(out), optional :: ierror
    call give(c_get_job(intercomm, job%handle), ierror)
  end subroutine

  subroutine DPM_Job_iwait(job, exit_code, request, ierror)
    type(DPM_Job), intent(in) :: job
    integer, asynchronous :: exit_code
    integer, intent(out) :: request
    integer, intent(out), optional :: ierror
    call give(c_job_iwait(job%handle, exit_code, request), ierror)
  end subroutine

  subroutine DPM_Comm_get_failed(comm, failed, ierror)
    integer, intent(in) :: comm
    integer, intent(out) :: failed
    integer, intent(out), optional :: ierror
    call give(c_get_failed(comm, failed), ierror)
  end subroutine

  subroutine DPM_Comm_shrink(comm, newcomm, ierror)
    integer, intent(in) :: comm
    integer, intent(out) :: newcomm
    integer, intent(out), optional :: ierror
    call give(c_shrink(comm, newcomm), ierror)
  end subroutine

  subroutine DPM_Comm_ishrink(comm, newcomm, request, ierror)
    integer, intent(in) :: comm
    integer, intent(out), asynchronous :: newcomm
    integer, intent(out) :: request
    integer, intent(out), optional :: ierror
    integer :: code
    call ulfm_ishrink(comm, newcomm, request, code)
    call give(code, ierror)
  end subroutine

  subroutine DPM_Comm_revoke(comm, ierror)
    integer, intent(in) :: comm
    integer, intent(out), optional :: ierror
    integer :: code
    call ulfm_revoke(comm, code)
    call give(code, ierror)
  end subroutine

  subroutine DPM_Comm_is_revoked(comm, flag, ierror)
    integer, intent(in) :: comm
    logical, intent(out) :: flag
    integer, intent(out), optional :: ierror
    integer :: code, number
    call ulfm_is_revoked(comm, number, code)
    flag = code == 0 .and. number /= 0
    call give(code, ierror)
  end subroutine

  subroutine DPM_Comm_agree(comm, flag, ierror)
    integer, intent(in) :: comm
    integer, intent(inout) :: flag
    integer, intent(out), optional :: ierror
    integer :: code
    call ulfm_agree(comm, flag, code)
    call give(code, ierror)
  end subroutine

  subroutine DPM_Comm_iagree(comm, flag, request, ierror)
    integer, intent(in) :: comm
    integer, intent(inout), asynchronous :: flag
    integer, intent(out) :: request
    integer, intent(out), optional :: ierror
    integer :: code
    call ulfm_iagree(comm, flag, request, code)
    call give(code, ierror)
  end subroutine

  subroutine DPM_Comm_ack_failed(comm, num_to_ack, num_acked, ierror)
    integer, intent(in) :: comm, num_to_ack
    integer, intent(out) :: num_acked
    integer, intent(out), optional :: ierror
    integer :: code
    call ulfm_ack_failed(comm, num_to_ack, num_acked, code)
    call give(code, ierror)
  end subroutine

  subroutine DPM_Comm_failure_ack(comm, ierror)
    integer, intent(in) :: comm
    integer, intent(out), optional :: ierror
    integer :: code
    call ulfm_failure_ack(comm, code)
    call give(code, ierror)
  end subroutine

  subroutine DPM_Comm_failure_get_acked(comm, failed, ierror)
    integer, intent(in) :: comm
    integer, intent(out) :: failed
    integer, intent(out), optional :: ierror
    integer :: code
    call ulfm_failure_get_acked(comm, failed, code)
    call give(code, ierror)
  end subroutine
end module

module dpm_f08
  use mpi_f08, only: MPI_ARGV_NULL, MPI_ARGVS_NULL, MPI_ERRCODES_IGNORE, MPI_Comm, MPI_Group, MPI_Info, MPI_Request
  use dpm_common
  implicit none
  private
  public :: DPM_Job, DPM_JOB_NULL, operator(==), operator(/=), DPM_MAX_JOB_NAME, DPM_STATE_RUNNING, &
      DPM_STATE_EXITED, DPM_STATE_KILLED, DPM_STATE_LOST, DPM_Job_free, DPM_Job_get_name, DPM_Job_size, &
      DPM_Job_get_host, DPM_Job_get_pid, DPM_Job_get_state, DPM_Job_signal, DPM_Job_wait, DPM_Ulfm_error_classes
  public :: DPM_Comm_ispawn, DPM_Comm_ispawn_multiple, DPM_Comm_iaccept, DPM_Comm_iconnect, DPM_Comm_idisconnect, &
      DPM_Comm_get_job, DPM_Job_iwait, DPM_Comm_get_failed, DPM_Comm_shrink, DPM_Comm_ishrink, DPM_Comm_revoke, &
      DPM_Comm_is_revoked, DPM_Comm_agree, DPM_Comm_iagree, DPM_Comm_ack_failed, DPM_Comm_failure_ack, &
      DPM_Comm_failure_get_acked

contains

  subroutine DPM_Comm_ispawn(command, argv, maxprocs, info, root, comm, intercomm, array_of_errcodes, request, ierror)
    character(len=*), intent(in) :: command, argv(*)
    integer, intent(in) :: maxprocs, root
    type(MPI_Info), intent(in) :: info
    type(MPI_Comm), intent(in) :: comm
    type(MPI_Comm), intent(out), asynchronous :: intercomm
    integer, asynchronous :: array_of_errcodes(*)
    type(MPI_Request), intent(out) :: request
    integer, intent(out), optional :: ierror
    call give(c_ispawn(command, len(command), argv, len(argv), MPI_ARGV_NULL, maxprocs, info%MPI_VAL, root, &
        comm%MPI_VAL, intercomm%MPI_VAL, array_of_errcodes, MPI_ERRCODES_IGNORE, request%MPI_VAL), ierror)
  end subroutine

  subroutine DPM_Comm_ispawn_multiple(count, array_of_commands, array_of_argv, array_of_maxprocs, array_of_info, &
      root, comm, intercomm, array_of_errcodes, request, ierror)
    integer, intent(in) :: count, array_of_maxprocs(*), root
    character(len=*), intent(in) :: array_of_commands(*), array_of_argv(count, *)
    type(MPI_Info), intent(in) :: array_of_info(*)
    type(MPI_Comm), intent(in) :: comm
    type(MPI_Comm), intent(out), asynchronous :: intercomm
    integer, asynchronous :: array_of_errcodes(*)
    type(MPI_Request), intent(out) :: request
    integer, intent(out), optional :: ierror
    call give(c_ispawn_multiple(count, array_of_commands, len(array_of_commands), array_of_argv, &
        len(array_of_argv), MPI_ARGVS_NULL, array_of_maxprocs, array_of_info, root, comm%MPI_VAL, &
        intercomm%MPI_VAL, array_of_errcodes, MPI_ERRCODES_IGNORE, request%MPI_VAL), ierror)
  end subroutine

  subroutine DPM_Comm_iaccept(port_name, info, root, comm, newcomm, request, ierror)
    character(len=*), intent(in) :: port_name
    type(MPI_Info), intent(in) :: info
    integer, intent(in) :: root
    type(MPI_Comm), intent(in) :: comm
    type(MPI_Comm), intent(out), asynchronous :: newcomm
    type(MPI_Request), intent(out) :: request
    integer, intent(out), optional :: ierror
    call give(c_iaccept(port_name, len(port_name), info%MPI_VAL, root, comm%MPI_VAL, newcomm%MPI_VAL, &
        request%MPI_VAL), ierror)
  end subroutine

  subroutine DPM_Comm_iconnect(port_name, info, root, comm, newcomm, request, ierror)
    character(len=*), intent(in) :: port_name
    type(MPI_Info), intent(in) :: info
    integer, intent(in) :: root
    type(MPI_Comm), intent(in) :: comm
    type(MPI_Comm), intent(out), asynchronous :: newcomm
    type(MPI_Request), intent(out) :: request
    integer, intent(out), optional :: ierror
    call give(c_iconnect(port_name, len(port_name), info%MPI_VAL, root, comm%MPI_VAL, newcomm%MPI_VAL, &
        request%MPI_VAL), ierror)
  end subroutine

  subroutine DPM_Comm_idisconnect(comm, request, ierror)
    type(MPI_Comm), intent(inout) :: comm
    type(MPI_Request), intent(out) :: request
    integer, intent(out), optional :: ierror
    call give(c_idisconnect(comm%MPI_VAL, request%MPI_VAL), ierror)
  end subroutine

  subroutine DPM_Comm_get_job(intercomm, job, ierror)
    type(MPI_Comm), intent(in) :: intercomm
    type(DPM_Job), intent(out) :: job
    integer, intent(out), optional :: ierror
    call give(c_get_job(intercomm%MPI_VAL, job%handle), ierror)
  end subroutine

  subroutine DPM_Job_iwait(job, exit_code, request, ierror)
    type(DPM_Job), intent(in) :: job
    integer, asynchronous :: exit_code
    type(MPI_Request), intent(out) :: request
    integer, intent(out), optional :: ierror
    call give(c_job_iwait(job%handle, exit_code, request%MPI_VAL), ierror)
  end subroutine

  subroutine DPM_Comm_get_failed(comm, failed, ierror)
    type(MPI_Comm), intent(in) :: comm
    type(MPI_Group), intent(out) :: failed
    integer, intent(out), optional :: ierror
    call give(c_get_failed(comm%MPI_VAL, failed%MPI_VAL), ierror)
  end subroutine

  subroutine DPM_Comm_shrink(comm, newcomm, ierror)
    type(MPI_Comm), intent(in) :: comm
    type(MPI_Comm), intent(out) :: newcomm
    integer, intent(out), optional :: ierror
    call give(c_shrink(comm%MPI_VAL, newcomm%MPI_VAL), ierror)
  end subroutine

  subroutine DPM_Comm_ishrink(comm, newcomm, request, ierror)
    type(MPI_Comm), intent(in) :: comm
    type(MPI_Comm), intent(out), asynchronous :: newcomm
    type(MPI_Request), intent(out) :: request
    integer, intent(out), optional :: ierror
    integer :: code
    call ulfm_ishrink(comm%MPI_VAL, newcomm%MPI_VAL, request%MPI_VAL, code)
    call give(code, ierror)
  end subroutine

  subroutine DPM_Comm_revoke(comm, ierror)
    type(MPI_Comm), intent(in) :: comm
    integer, intent(out), optional :: ierror
    integer :: code
    call ulfm_revoke(comm%MPI_VAL, code)
    call give(code, ierror)
  end subroutine

  subroutine DPM_Comm_is_revoked(comm, flag, ierror)
    type(MPI_Comm), intent(in) :: comm
    logical, intent(out) :: flag
    integer, intent(out), optional :: ierror
    integer :: code, number
    call ulfm_is_revoked(comm%MPI_VAL, number, code)
    flag = code == 0 .and. number /= 0
    call give(code, ierror)
  end subroutine

  subroutine DPM_Comm_agree(comm, flag, ierror)
    type(MPI_Comm), intent(in) :: comm
    integer, intent(inout) :: flag
    integer, intent(out), optional :: ierror
    integer :: code
    call ulfm_agree(comm%MPI_VAL, flag, code)
    call give(code, ierror)
  end subroutine

  subroutine DPM_Comm_iagree(comm, flag, request, ierror)
    type(MPI_Comm), intent(in) :: comm
    integer, intent(inout), asynchronous :: flag
    type(MPI_Request), intent(out) :: request
    integer, intent(out), optional :: ierror
    integer :: code
    call ulfm_iagree(comm%MPI_VAL, flag, request%MPI_VAL, code)
    call give(code, ierror)
  end subroutine

  subroutine DPM_Comm_ack_failed(comm, num_to_ack, num_acked, ierror)
    type(MPI_Comm), intent(in) :: comm
    integer, intent(in) :: num_to_ack
    integer, intent(out) :: num_acked
    integer, intent(out), optional :: ierror
    integer :: code
    call ulfm_ack_failed(comm%MPI_VAL, num_to_ack, num_acked, code)
    call give(code, ierror)
  end subroutine

  subroutine DPM_Comm_failure_ack(comm, ierror)
    type(MPI_Comm), intent(in) :: comm
    integer, intent(out), optional :: ierror
    integer :: code
    call ulfm_failure_ack(comm%MPI_VAL, code)
    call give(code, ierror)
  end subroutine

  subroutine DPM_Comm_failure_get_acked(comm, failed, ierror)
    type(MPI_Comm), intent(in) :: comm
    type(MPI_Group), intent(out) :: failed
    integer, intent(out), optional :: ierror
    integer :: code
    call ulfm_failure_get_acked(comm%MPI_VAL, failed%MPI_VAL, code)
    call give(code, ierror)
  end subroutine
end module
