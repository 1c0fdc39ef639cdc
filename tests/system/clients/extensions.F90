! The Fortran modules of libdpm's extensions. Define USE_MPI or USE_MPI_F08, and run it with two ranks.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#else
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#endif
#define EXPECT(condition) call expect(condition, __LINE__)

program extensions
#ifdef USE_MPI_F08
  use mpi_f08
  use dpm_f08
#else
  use mpi
  use dpm
#endif
  implicit none
  HANDLE(MPI_Comm) :: parent
  HANDLE(MPI_Request) :: request
  character(len=4096) :: self, role
  integer :: code, rank

  call MPI_Init(code)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, code)
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, code)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, code)
  call MPI_Comm_get_parent(parent, code)
  call get_command_argument(0, self)
  call get_command_argument(1, role)
  if (parent == MPI_COMM_NULL) then
    call spawn_with_arguments
    call spawn_without_arguments
    call spawn_nothing
    call meet
    call survive
    print '(a)', 'finished'
  else if (role == 'victim') then
    call be_killed
  else
    call tell_arguments
  end if
  call MPI_Finalize(code)

contains

  subroutine expect(holds, line)
    logical, intent(in) :: holds
    integer, intent(in) :: line
    if (holds) return
    print '(a, i0)', 'FAIL at line ', line
    error stop 1
  end subroutine

  integer function class_of(error)
    integer, intent(in) :: error
    integer :: unused
    call MPI_Error_class(error, class_of, unused)
  end function

  subroutine wait
    call MPI_Wait(request, MPI_STATUS_IGNORE, code)
  end subroutine

  subroutine disconnect(comm)
    HANDLE(MPI_Comm), intent(inout) :: comm
    call DPM_Comm_idisconnect(comm, request)
    EXPECT(comm == MPI_COMM_NULL)
    call wait
  end subroutine

  subroutine tell_arguments
    character(len=64) :: told, word
    integer :: index, length
    told = ''
    do index = 1, command_argument_count()
      call get_command_argument(index, word, length)
      told = trim(told) // '<' // word(:length) // '>'
    end do
    call MPI_Send(told, len(told), MPI_CHARACTER, 0, 0, parent, code)
    call disconnect(parent)
  end subroutine

  subroutine hear(children, from, expected)
    HANDLE(MPI_Comm), intent(in) :: children
    integer, intent(in) :: from
    character(len=*), intent(in) :: expected
    character(len=64) :: told
    if (rank /= 0) return
    call MPI_Recv(told, len(told), MPI_CHARACTER, from, 0, children, MPI_STATUS_IGNORE, code)
    EXPECT(code == MPI_SUCCESS .and. told == expected)
  end subroutine

  subroutine spawn_with_arguments
    HANDLE(MPI_Comm), asynchronous :: children
    integer, asynchronous :: codes(4), exit_code
    character(len=16) :: words(2, 3)
    character(len=MPI_MAX_PROCESSOR_NAME) :: name, here
    type(DPM_Job) :: job
    integer :: number, length, state

    words(1, :) = [character(len=16) :: '  two words', 'second', '']
    words(2, :) = [character(len=16) :: 'other', '', 'unread']
    codes = -1
    call DPM_Comm_ispawn_multiple(2, [self, self], words, [1, 2], [MPI_INFO_NULL, MPI_INFO_NULL], 0, MPI_COMM_WORLD, &
                                  children, codes, request, code)
    words = 'overwritten'
    call wait
    EXPECT(code == MPI_SUCCESS .and. all(codes == [MPI_SUCCESS, MPI_SUCCESS, MPI_SUCCESS, -1]))
    call hear(children, 0, '<two words><second>')
    call hear(children, 1, '<other>')
    call hear(children, 2, '<other>')
    call DPM_Comm_get_job(children, job)
    EXPECT((job /= DPM_JOB_NULL) .eqv. (rank == 0))
    call disconnect(children)
    if (rank /= 0) return

    call DPM_Job_size(job, number)
    EXPECT(number == 3)
    call DPM_Job_get_name(job, name, length)
    EXPECT(length > 0 .and. length == len_trim(name))
    call DPM_Job_get_host(job, 2, name, length)
    call get_environment_variable('EXPECTED_HOST', here)
    EXPECT(name == here .and. length == len_trim(name))
    call DPM_Job_get_pid(job, 3, number, code)
    EXPECT(class_of(code) == MPI_ERR_RANK)
    exit_code = -1
    call DPM_Job_iwait(job, exit_code, request)
    call wait
    call DPM_Job_get_state(job, 1, state, number)
    EXPECT(exit_code == 0 .and. state == DPM_STATE_EXITED .and. number == 0)
    call DPM_Job_free(job)
    EXPECT(job == DPM_JOB_NULL)
  end subroutine

  subroutine spawn_without_arguments
    HANDLE(MPI_Comm), asynchronous :: children
    integer :: before
    before = MPI_ERRCODES_IGNORE(1)
    if (rank == 0) then
      call DPM_Comm_ispawn(self, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, children, MPI_ERRCODES_IGNORE, request)
    else
      call DPM_Comm_ispawn_multiple(1, [self], MPI_ARGVS_NULL, [1], [MPI_INFO_NULL], 0, MPI_COMM_SELF, children, &
                                    MPI_ERRCODES_IGNORE, request)
    end if
    call wait
    call MPI_Recv(role, 64, MPI_CHARACTER, 0, 0, children, MPI_STATUS_IGNORE, code)
    EXPECT(code == MPI_SUCCESS .and. role(:64) == '')
    call disconnect(children)

    call DPM_Comm_ispawn('./missing', MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, children, MPI_ERRCODES_IGNORE, request)
    call wait
    EXPECT(class_of(code) == MPI_ERR_SPAWN .and. MPI_ERRCODES_IGNORE(1) == before)
  end subroutine

  subroutine spawn_nothing
    HANDLE(MPI_Comm), asynchronous :: children
    integer, asynchronous :: codes(1)
    call DPM_Comm_ispawn('./missing', [''], 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, codes, request)
    call wait
    EXPECT(class_of(code) == MPI_ERR_SPAWN .and. class_of(codes(1)) == MPI_ERR_SPAWN .and. children == MPI_COMM_NULL)
    call DPM_Comm_ispawn(self, [''], 1, MPI_INFO_NULL, 2, MPI_COMM_WORLD, children, codes, request, code)
    EXPECT(class_of(code) == MPI_ERR_ROOT .and. request == MPI_REQUEST_NULL)
  end subroutine

  subroutine meet
    HANDLE(MPI_Comm), asynchronous :: other
    STATUS(status)
    character(len=MPI_MAX_PORT_NAME) :: port
    logical :: is_cancelled
    if (rank == 0) then
      call MPI_Open_port(MPI_INFO_NULL, port, code)
      call DPM_Comm_iaccept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, other, request)
      call MPI_Cancel(request, code)
      call MPI_Wait(request, status, code)
      call MPI_Test_cancelled(status, is_cancelled, code)
      EXPECT(is_cancelled .and. other == MPI_COMM_NULL)
      call DPM_Comm_iaccept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, other, request)
    end if
    call MPI_Bcast(port, len(port), MPI_CHARACTER, 0, MPI_COMM_WORLD, code)
    if (rank == 1) call DPM_Comm_iconnect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, other, request)
    call wait
    call MPI_Barrier(other, code)
    EXPECT(code == MPI_SUCCESS)
    call disconnect(other)
  end subroutine

  subroutine be_killed
    HANDLE(MPI_Comm) :: whole
    integer :: nothing
    call MPI_Intercomm_merge(parent, .true., whole, code)
    call MPI_Recv(nothing, 1, MPI_INTEGER, 0, 0, whole, MPI_STATUS_IGNORE, code)
  end subroutine

  subroutine survive
    HANDLE(MPI_Comm), asynchronous :: children, survivors
    HANDLE(MPI_Comm) :: whole
    HANDLE(MPI_Group) :: failed
    type(DPM_Job) :: job
    integer, asynchronous :: flag
    integer :: number, proc_failed, pending, revoked
    logical :: is_revoked

    call DPM_Ulfm_error_classes(proc_failed, pending, revoked)
    call DPM_Comm_ispawn(self, ['victim', '      '], 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE, request)
    call wait
    call MPI_Intercomm_merge(children, .false., whole, code)
    call MPI_Barrier(MPI_COMM_WORLD, code)
    if (rank == 0) then
      call DPM_Comm_get_job(children, job)
      call DPM_Job_signal(job, 9)
      call DPM_Job_wait(job, number)
      EXPECT(number == 128 + 9)
      call DPM_Job_free(job)
    end if
    call MPI_Recv(number, 1, MPI_INTEGER, 2, 0, whole, MPI_STATUS_IGNORE, code)
    EXPECT(class_of(code) == proc_failed)
    call DPM_Comm_get_failed(whole, failed)
    call MPI_Group_size(failed, number, code)
    EXPECT(number == 1)

    flag = 6 - rank
    call DPM_Comm_agree(whole, flag, code)
    EXPECT(class_of(code) == proc_failed .and. flag == 4)
    call DPM_Comm_failure_ack(whole)
    call DPM_Comm_failure_get_acked(whole, failed)
    call MPI_Group_size(failed, number, code)
    EXPECT(number == 1)
    call DPM_Comm_ack_failed(whole, 3, number)
    EXPECT(number == 1)
    call DPM_Comm_is_revoked(whole, is_revoked)
    EXPECT(.not. is_revoked)
    flag = 3 + 4 * rank
    call DPM_Comm_iagree(whole, flag, request)
    call wait
    EXPECT(code == MPI_SUCCESS .and. flag == 3)

    if (rank == 0) call DPM_Comm_revoke(whole)
    call MPI_Recv(number, 1, MPI_INTEGER, 1 - rank, 0, whole, MPI_STATUS_IGNORE, code)
    call DPM_Comm_is_revoked(whole, is_revoked)
    EXPECT(class_of(code) == revoked .and. is_revoked)
    call DPM_Comm_shrink(whole, survivors)
    call MPI_Comm_size(survivors, number, code)
    EXPECT(number == 2)
    call DPM_Comm_ishrink(whole, survivors, request)
    call wait
    call MPI_Allreduce(rank + 1, number, 1, MPI_INTEGER, MPI_SUM, survivors, code)
    EXPECT(code == MPI_SUCCESS .and. number == 3)
  end subroutine
end program
