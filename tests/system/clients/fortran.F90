! One program for all three of MPI's Fortran interfaces: define MPIF_H, USE_MPI or USE_MPI_F08.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#define VALUE_OF(handle) handle%MPI_VAL
#define SOURCE_OF(status) status%MPI_SOURCE
#else
#define HANDLE(kind) integer
#define VALUE_OF(handle) handle
#define SOURCE_OF(status) status(MPI_SOURCE)
#endif
#define EXPECT(condition) call expect(condition, __LINE__)

module interfaces
#ifdef USE_MPI_F08
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#else
  include 'mpif.h'
#endif
  integer :: handled = 0
contains
  subroutine count_error(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    if (comm /= MPI_COMM_NULL .and. code /= MPI_SUCCESS) handled = handled + 1
  end subroutine

#ifdef USE_MPI_F08
  subroutine append_digits(left_address, right_address, length, datatype)
    use iso_c_binding
    type(c_ptr), value :: left_address, right_address
    integer :: length
    type(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    call c_f_pointer(left_address, left, [length])
    call c_f_pointer(right_address, right, [length])
#else
  subroutine append_digits(left, right, length, datatype)
    integer :: length, datatype, left(length), right(length)
#endif
    if (datatype == MPI_INTEGER) right = left * 10**(int(log10(real(right))) + 1) + right
  end subroutine
end module

program client
  use interfaces
  implicit none
  interface
    integer function size_in_c(handle) bind(c)
      integer, value :: handle
    end function
  end interface
  HANDLE(MPI_Comm) :: inter, whole
  character(len=4096) :: self, argument
  integer :: code, rank, number
  logical :: is_child

  call MPI_Init(code)
  call get_command_argument(0, self)
  call MPI_Comm_get_parent(inter, code)
  is_child = inter /= MPI_COMM_NULL
  if (is_child) then
    call get_command_argument(1, argument)
    if (argument /= 'two words' .or. command_argument_count() /= 1) call report_arguments
    EXPECT(argument == 'two words')
  else
    call spawn_padded
    call spawn
  end if
  call MPI_Intercomm_merge(inter, is_child, whole, code)
  call MPI_Comm_rank(whole, rank, code)
  EXPECT(size_in_c(VALUE_OF(whole)) == 3)
  call messages
  call collectives
  call exchange_types
  call attributes
  call window
  call shared_file
  call errors
  call ports
  call MPI_Comm_free(whole, code)
  call MPI_Comm_disconnect(inter, code)
  EXPECT(inter == MPI_COMM_NULL)
  call MPI_Finalize(code)
  print '(a)', 'finished'

contains
  subroutine expect(holds, line)
    logical :: holds
    integer :: line
    if (holds) return
    print '(a, i0)', 'FAIL at line ', line
    error stop
  end subroutine

  subroutine spawn
    integer :: codes(2)
    codes = -1
    call MPI_Comm_spawn(self, [' two words', '          '], 2, MPI_INFO_NULL, 0, MPI_COMM_SELF, inter, codes, code)
    EXPECT(all(codes == MPI_SUCCESS))
  end subroutine

  ! Fortran's strings lose the blanks at both ends.
  subroutine spawn_padded
    character(len=4100) :: commands(2)
    character(len=20) :: words(2, 3)
    HANDLE(MPI_Info) :: infos(2)
    commands = '  ' // self
    infos = MPI_INFO_NULL
    words = ' '
    words(1, 1) = '  two words'
    words(1, 2) = 'more'
    words(2, 1) = 'second'
    call MPI_Comm_spawn_multiple(2, commands, words, [1, 1], infos, 0, MPI_COMM_SELF, inter, MPI_ERRCODES_IGNORE, code)
    call MPI_Comm_disconnect(inter, code)
    call MPI_Comm_spawn_multiple(2, commands, MPI_ARGVS_NULL, [1, 1], infos, 0, MPI_COMM_SELF, inter, &
                                 MPI_ERRCODES_IGNORE, code)
    call MPI_Comm_disconnect(inter, code)
    call MPI_Comm_spawn(commands(1), MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, inter, MPI_ERRCODES_IGNORE, code)
    call MPI_Comm_disconnect(inter, code)
  end subroutine

  ! In the name of a file.
  subroutine report_arguments
    character(len=100) :: name
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, code)
    write (name, '(a,2(i0,1x),2a)') 'got ', rank, command_argument_count(), trim(argument), '.'
    open (20, file=name)
    close (20)
    call MPI_Comm_disconnect(inter, code)
    call MPI_Finalize(code)
    stop
  end subroutine

  subroutine messages
    HANDLE(MPI_Request) :: requests(4)
    HANDLE(MPI_Message) :: message
    HANDLE(MPI_Group) :: group
    integer, volatile :: got(2)
#ifdef USE_MPI_F08
    type(MPI_Status) :: status
#else
    integer :: status(MPI_STATUS_SIZE)
#endif
    call MPI_Irecv(got(1), 1, MPI_INTEGER, MPI_ANY_SOURCE, 1, whole, requests(1), code)
    call MPI_Irecv(got(2), 1, MPI_INTEGER, 0, 1, MPI_COMM_SELF, requests(2), code)
    call MPI_Issend(rank, 1, MPI_INTEGER, mod(rank + 1, 3), 1, whole, requests(3), code)
    call MPI_Isend(rank, 1, MPI_INTEGER, 0, 1, MPI_COMM_SELF, requests(4), code)
    call MPI_Waitall(4, requests, MPI_STATUSES_IGNORE, code)
    EXPECT(all(got == [mod(rank + 2, 3), rank]) .and. requests(1) == MPI_REQUEST_NULL)

    call MPI_Isend(rank, 1, MPI_INTEGER, mod(rank + 1, 3), 2, whole, requests(1), code)
    call MPI_Mprobe(MPI_ANY_SOURCE, 2, whole, message, status, code)
    call MPI_Get_count(status, MPI_INTEGER, number, code)
    EXPECT(number == 1 .and. SOURCE_OF(status) == mod(rank + 2, 3))
    call MPI_Mrecv(number, 1, MPI_INTEGER, message, status, code)
    EXPECT(number == mod(rank + 2, 3) .and. message == MPI_MESSAGE_NULL)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, code)

    call MPI_Comm_group(whole, group, code)
    call MPI_Group_size(group, number, code)
    EXPECT(number == 3)
    call MPI_Group_free(group, code)
  end subroutine

  subroutine collectives
    HANDLE(MPI_Op) :: op
    HANDLE(MPI_Comm) :: copy
    HANDLE(MPI_Request) :: request
    double precision :: best(2)
    logical :: any_child
    call MPI_Comm_idup(whole, copy, request, code)
    call MPI_Wait(request, MPI_STATUS_IGNORE, code)
    best = [dble(mod(rank, 2)), dble(rank)]
    call MPI_Allreduce(MPI_IN_PLACE, best, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, copy, code)
    EXPECT(all(nint(best) == 1))
    call MPI_Allreduce(is_child, any_child, 1, MPI_LOGICAL, MPI_LOR, copy, code)
    EXPECT(any_child)
    call MPI_Op_create(append_digits, .false., op, code)
    call MPI_Allreduce(rank + 1, number, 1, MPI_INTEGER, op, copy, code)
    EXPECT(number == 123)
    call MPI_Op_free(op, code)
    call MPI_Comm_free(copy, code)
  end subroutine

  subroutine exchange_types
    HANDLE(MPI_Datatype) :: types(3)
    HANDLE(MPI_Request) :: request
    HANDLE(MPI_Comm) :: ring
    integer, volatile :: got(3), sent(3)
    integer :: ones(3) = 1, offsets(3) = [0, 4, 8]
    integer(MPI_ADDRESS_KIND) :: addresses(2) = [0, 4]
    types = MPI_INTEGER
    sent = 10 * rank + [0, 1, 2]
    call MPI_Alltoallw(sent, ones, offsets, types, got, ones, offsets, types, whole, code)
    EXPECT(all(got == rank + [0, 10, 20]))
    call MPI_Ialltoallw(MPI_IN_PLACE, ones, offsets, types, got, ones, offsets, types, whole, request, code)
    call MPI_Wait(request, MPI_STATUS_IGNORE, code)
    EXPECT(all(got == sent))
    call MPI_Alltoallw(sent, ones, offsets, types, got, ones, offsets, types, MPI_COMM_SELF, code)
    EXPECT(code == MPI_SUCCESS)

    call MPI_Dist_graph_create_adjacent(whole, 2, mod(rank + [1, 2], 3), ones, 2, mod(rank + [2, 1], 3), ones, &
                                        MPI_INFO_NULL, .false., ring, code)
    call MPI_Neighbor_alltoallw(sent, ones, addresses, types, got, ones, addresses, types, ring, code)
    EXPECT(all(got(1:2) == 10 * mod(rank + [1, 2], 3) + [0, 1]))
    call MPI_Comm_free(ring, code)
  end subroutine

  subroutine attributes
    HANDLE(MPI_Comm) :: copy
    integer(MPI_ADDRESS_KIND) :: value, bound, none = 0
    character(len=MPI_MAX_OBJECT_NAME) :: name
    integer :: key
    logical :: is_set
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, bound, is_set, code)
    call MPI_Comm_get_attr(whole, MPI_TAG_UB, value, is_set, code)
    EXPECT(is_set .and. value == bound .and. bound >= 32767)
#ifndef USE_MPI_F08
    call MPI_Attr_get(whole, MPI_TAG_UB, number, is_set, code)
    EXPECT(is_set .and. number == bound)
#endif
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, value, is_set, code)
    EXPECT(is_set .and. value == 7)

    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, none, code)
    call MPI_Comm_set_attr(whole, key, 2_MPI_ADDRESS_KIND**40, code)
    call MPI_Comm_dup(whole, copy, code)
    call MPI_Comm_get_attr(copy, key, value, is_set, code)
    EXPECT(is_set .and. value == 2_MPI_ADDRESS_KIND**40)
    call MPI_Comm_free(copy, code)
    call MPI_Comm_get_name(inter, name, number, code)
    EXPECT(is_child .eqv. name == 'MPI_COMM_PARENT')
  end subroutine

  subroutine window
    HANDLE(MPI_Win) :: win
    integer, volatile :: cells(5)
    integer(MPI_ADDRESS_KIND) :: value, bytes = 20, place = 4
    logical :: is_set
    call MPI_Win_create(cells, bytes, 4, MPI_INFO_NULL, whole, win, code)
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, is_set, code)
    EXPECT(is_set .and. value == bytes)
    call MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, value, is_set, code)
    EXPECT(is_set .and. value == 4)
    call MPI_Win_fence(0, win, code)
    call MPI_Put(rank, 1, MPI_INTEGER, mod(rank + 1, 3), place, 1, MPI_INTEGER, win, code)
    call MPI_Win_fence(0, win, code)
    EXPECT(cells(5) == mod(rank + 2, 3))
    call MPI_Win_free(win, code)
  end subroutine

  subroutine shared_file
    HANDLE(MPI_File) :: file
    integer :: got(3)
    call MPI_File_open(whole, 'ranks', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, code)
    call MPI_File_write_ordered(file, rank, 1, MPI_INTEGER, MPI_STATUS_IGNORE, code)
    call MPI_File_sync(file, code)
    call MPI_Barrier(whole, code)
    call MPI_File_sync(file, code)
    call MPI_File_read_at_all(file, 0_MPI_OFFSET_KIND, got, 3, MPI_INTEGER, MPI_STATUS_IGNORE, code)
    EXPECT(all(got == [0, 1, 2]))
    call MPI_File_close(file, code)
  end subroutine

  subroutine errors
    HANDLE(MPI_Errhandler) :: handler
    character(len=MPI_MAX_ERROR_STRING) :: text
    integer :: failure
    call MPI_Comm_create_errhandler(count_error, handler, code)
    call MPI_Comm_set_errhandler(whole, handler, code)
    call MPI_Send(rank, 1, MPI_INTEGER, 3, 0, whole, failure)
    call MPI_Error_class(failure, number, code)
    EXPECT(handled == 1 .and. number == MPI_ERR_RANK)
    call MPI_Error_string(failure, text, number, code)
    EXPECT(index(text(1:number), 'MPI_Send: ') == 1)
  end subroutine

  subroutine ports
    HANDLE(MPI_Comm) :: other
    character(len=MPI_MAX_PORT_NAME) :: port
    if (.not. is_child) then
      call MPI_Open_port(MPI_INFO_NULL, port, code)
      call MPI_Publish_name('  from Fortran  ', MPI_INFO_NULL, port, code)
    end if
    call MPI_Barrier(whole, code)
    if (is_child) then
      call MPI_Lookup_name('from Fortran', MPI_INFO_NULL, port, code)
      call MPI_Comm_connect(port, MPI_INFO_NULL, 1, MPI_COMM_WORLD, other, code)
    else
      call MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, other, code)
    end if
    call MPI_Comm_compare(inter, other, number, code)
    EXPECT(number == MPI_CONGRUENT)
    call MPI_Comm_disconnect(other, code)
  end subroutine
end program
