/* libdpm's extensions to MPI. A program needs this header only if it uses them.
 *
 * Every function returns an MPI error code, after invoking the error handler of its communicator. Those without one
 * use the handler that the native MPI uses for such calls. All need MPI to be initialized, and are as thread-safe as
 * it.
 */
#ifndef DPM_H
#define DPM_H

#include <mpi.h>

/* Rises when something is added. Nothing here is ever changed or removed. */
#define DPM_API_VERSION 2

#ifdef __cplusplus
extern "C" {
#endif

/* Nonblocking dynamic process calls
 *
 * Each takes the arguments of the MPI call that it is named after, and gives an ordinary request. Like any nonblocking
 * collective, it is started by all ranks of `comm` in the same order as their other collectives, it does not match the
 * blocking form on other ranks of `comm`, and its request must be completed, not freed. The other side of a port, or
 * of a disconnect, may use either form.
 *
 * The inputs are copied before the call returns. The new communicator and the error codes are written later: they must
 * stay in place, and be left alone, until the request is complete. A failure is reported by the call that completes it.
 *
 * On a communicator of several ranks, the request advances while each rank tests or waits for one of libdpm's
 * requests, or waits on a spanning communicator. It stands still while a rank computes, or blocks in the native MPI.
 *
 * MPI_Cancel at the root cancels a spawn, accept or connect for all ranks; elsewhere it does nothing. If it is in time,
 * every rank gets MPI_COMM_NULL and a status for which MPI_Test_cancelled is true, and a spawn's processes are killed.
 * If not, every rank gets the communicator. */

int DPM_Comm_ispawn(const char* command, char* argv[], int maxprocs, MPI_Info info, int root, MPI_Comm comm,
                    MPI_Comm* intercomm, int array_of_errcodes[], MPI_Request* request);

int DPM_Comm_ispawn_multiple(int count, char* array_of_commands[], char** array_of_argv[],
                             const int array_of_maxprocs[], const MPI_Info array_of_info[], int root, MPI_Comm comm,
                             MPI_Comm* intercomm, int array_of_errcodes[], MPI_Request* request);

int DPM_Comm_iaccept(const char* port_name, MPI_Info info, int root, MPI_Comm comm, MPI_Comm* newcomm,
                     MPI_Request* request);
int DPM_Comm_iconnect(const char* port_name, MPI_Info info, int root, MPI_Comm comm, MPI_Comm* newcomm,
                      MPI_Request* request);

/* Sets *comm to MPI_COMM_NULL at once. The request is complete when MPI_Comm_disconnect would have returned. */
int DPM_Comm_idisconnect(MPI_Comm* comm, MPI_Request* request);

/* Spawned jobs
 *
 * All of these are local. A `rank` is one of the job's MPI_COMM_WORLD. */

typedef struct DPM_Job_object* DPM_Job;
#define DPM_JOB_NULL ((DPM_Job)0)

/* Room for a job's name, with its terminator. */
#define DPM_MAX_JOB_NAME 64

/* What has become of a rank, and what the `detail` of DPM_Job_get_state then is. */
enum {
  DPM_STATE_RUNNING = 0, /* 0 */
  DPM_STATE_EXITED = 1,  /* its exit status */
  DPM_STATE_KILLED = 2,  /* the number of the signal */
  DPM_STATE_LOST = 3     /* 0: the job has ended, and whatever started this rank did not say how */
};

/* At the root of the spawn that gave `intercomm`: a new handle on the children. On any other rank or communicator:
 * DPM_JOB_NULL. The handle outlives the communicator and the job. */
int DPM_Comm_get_job(MPI_Comm intercomm, DPM_Job* job);

/* Sets *job to DPM_JOB_NULL. It does nothing to the processes, or to a pending DPM_Job_iwait. */
int DPM_Job_free(DPM_Job* job);

/* The name that `dpm ps` shows and `dpm kill` takes. `name` has room for DPM_MAX_JOB_NAME bytes. */
int DPM_Job_get_name(DPM_Job job, char* name, int* resultlen);
int DPM_Job_size(DPM_Job job, int* size);

/* `name` has room for MPI_MAX_PROCESSOR_NAME bytes. */
int DPM_Job_get_host(DPM_Job job, int rank, char* name, int* resultlen);
/* On that host, and of the process that called MPI_Init if the command was a wrapper. */
int DPM_Job_get_pid(DPM_Job job, int rank, int* pid);
int DPM_Job_get_state(DPM_Job job, int rank, int* state, int* detail);

/* Sends the signal to every rank that still runs. It does not wait for them to get it. */
int DPM_Job_signal(DPM_Job job, int signal_number);

/* Waits until every rank has ended. Children that call MPI_Comm_disconnect wait for their parents, so disconnect
 * first. *exit_code, unless that is a null pointer, is what a launcher would exit with: 0, or else the first code given
 * to MPI_Abort, nonzero exit status, or 128 plus the number of a fatal signal. A job's failure is no error here. */
int DPM_Job_wait(DPM_Job job, int* exit_code);

/* The same as a request. Cancelling it ends the wait, and leaves the job and *exit_code alone. */
int DPM_Job_iwait(DPM_Job job, int* exit_code, MPI_Request* request);

/* User-level failure mitigation (ULFM)
 *
 * These have the meaning that the MPI Forum's proposal gives them, on every communicator of a resilient job and every
 * one that spans jobs. They go on working when it is revoked, or has members that have failed. */

/* A process's failure has the first two classes in a resilient job, or with DPM_ULFM=1. */
#if !defined(MPIX_ERR_PROC_FAILED) && defined(MPI_ERR_PROC_FAILED)
#define MPIX_ERR_PROC_FAILED MPI_ERR_PROC_FAILED
#define MPIX_ERR_PROC_FAILED_PENDING MPI_ERR_PROC_FAILED_PENDING
#define MPIX_ERR_REVOKED MPI_ERR_REVOKED
#elif !defined(MPIX_ERR_PROC_FAILED)
/* Open MPI 5's numbers, which Open MPI 4 leaves unused. libdpm's MPI_Error_class and MPI_Error_string know them. */
#define MPIX_ERR_PROC_FAILED 75
#define MPIX_ERR_PROC_FAILED_PENDING 76
#define MPIX_ERR_REVOKED 77
#endif

/* The same three, for a language that cannot read this header. */
int DPM_Ulfm_error_classes(int* proc_failed, int* proc_failed_pending, int* revoked);

/* NOLINTBEGIN(readability-redundant-declaration): the native MPI may declare some of them too. */

/* Not collective. Communication on `comm` that is pending or starts later fails with MPIX_ERR_REVOKED on all members.
 */
int MPIX_Comm_revoke(MPI_Comm comm);
int MPIX_Comm_is_revoked(MPI_Comm comm, int* flag);

/* Collective over the members that still run. All get the bitwise and of the flags that were contributed: on an
 * intercommunicator, by the remote group. All fail with MPIX_ERR_PROC_FAILED, and still get the flag, if a member has
 * failed and not all had acknowledged that. */
int MPIX_Comm_agree(MPI_Comm comm, int* flag);
int MPIX_Comm_iagree(MPI_Comm comm, int* flag, MPI_Request* request);

/* As DPM_Comm_shrink. The nonblocking form writes *newcomm when its request completes. */
int MPIX_Comm_shrink(MPI_Comm comm, MPI_Comm* newcomm);
int MPIX_Comm_ishrink(MPI_Comm comm, MPI_Comm* newcomm, MPI_Request* request);

/* Local. The members that this process knows to have failed. A later call gives the same ones first. */
int MPIX_Comm_get_failed(MPI_Comm comm, MPI_Group* failed);
/* Local. Acknowledges the first `num_to_ack` of those, and gives how many are acknowledged now. An acknowledged failure
 * no longer disturbs receives from MPI_ANY_SOURCE, or agreements. */
int MPIX_Comm_ack_failed(MPI_Comm comm, int num_to_ack, int* num_acked);
/* The older pair: acknowledges all that are known, and gives those that are acknowledged. */
int MPIX_Comm_failure_ack(MPI_Comm comm);
int MPIX_Comm_failure_get_acked(MPI_Comm comm, MPI_Group* failed);

/* NOLINTEND(readability-redundant-declaration) */

/* Local. A new group of the members, of either group of an intercommunicator, that this process knows to have
 * failed, in rank order. It has every peer whose failure has given an error here. Other ranks may know of more, or
 * fewer. */
int DPM_Comm_get_failed(MPI_Comm comm, MPI_Group* failed);

/* Collective over the members that still run. A new communicator of them, in their old order, with the error handler
 * of `comm` and no attributes or topology. An intercommunicator whose remote group is all gone gives MPI_COMM_NULL.
 *
 * All survivors get the same members, whoever fails meanwhile. A process is left out if it has finalized, or if any
 * survivor knew of its failure on entry. One that fails during the call may be in: then shrink again. */
int DPM_Comm_shrink(MPI_Comm comm, MPI_Comm* newcomm);

#ifdef __cplusplus
}
#endif

#endif
