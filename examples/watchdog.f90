! Starts a worker without waiting for it, and ends it through its job's handle. The worker is this program too.
program watchdog
  use mpi_f08
  use dpm_f08
  implicit none
  integer, parameter :: sigterm = 15
  type(MPI_Comm), asynchronous :: worker
  type(MPI_Comm) :: parent
  type(MPI_Request) :: request
  type(DPM_Job) :: job
  character(len=4096) :: command
  integer :: exit_code

  call MPI_Init()
  call MPI_Comm_get_parent(parent)
  if (parent /= MPI_COMM_NULL) call MPI_Barrier(parent)  ! which the parent never enters

  call get_command_argument(0, command)
  call DPM_Comm_ispawn(command, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, worker, MPI_ERRCODES_IGNORE, request)
  print '(a)', 'the parent goes on while the worker starts'
  call MPI_Wait(request, MPI_STATUS_IGNORE)

  call DPM_Comm_get_job(worker, job)
  call DPM_Job_signal(job, sigterm)
  call DPM_Job_wait(job, exit_code)
  call DPM_Job_free(job)
  print '(a, i0)', 'the worker ended with code ', exit_code

  call MPI_Comm_disconnect(worker)
  call MPI_Finalize()
end program
