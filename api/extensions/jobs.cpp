// Handles on spawned jobs.

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "api/entry/public.hpp"
#include "api/entry/runtime.hpp"
#include "api/objects/spanning.hpp"
#include "api/objects/task_request.hpp"

using namespace libdpm;
using namespace libdpm::api;

struct DPM_Job_object {
  std::shared_ptr<rte::LaunchedJob> launched;
};

namespace {

const std::shared_ptr<rte::LaunchedJob>& launched(DPM_Job job) {
  if (job == DPM_JOB_NULL) fail(Failure::argument, "the job is DPM_JOB_NULL");
  return job->launched;
}

const rte::RankStatus& rank_of(const rte::JobStatus& status, int rank) {
  if (rank < 0 || rank >= std::ssize(status.ranks)) {
    fail(Failure::rank, "rank {} is not in a job of {}", rank, status.ranks.size());
  }
  return status.ranks[rank];
}

void write_text(const std::string& text, std::size_t room, char* out, int* length) {
  require(out, "name");
  require(length, "resultlen") = static_cast<int>(text.copy(out, room - 1));
  out[*length] = '\0';
}

std::pair<int, int> state_of(const rte::JobStatus& status, int rank) {
  const std::optional<int> end = rank_of(status, rank).wait_status;
  if (!end) return {status.ended ? DPM_STATE_LOST : DPM_STATE_RUNNING, 0};
  if (WIFSIGNALED(*end)) return {DPM_STATE_KILLED, WTERMSIG(*end)};
  return {DPM_STATE_EXITED, WEXITSTATUS(*end)};
}

/// The children may connect before the process manager has told their process ids.
void await_process_ids(const rte::LaunchedJob& job) {
  comm::wait_until(
      running_engine(),
      [&] {
        const auto status = job.status();
        return status->ended || std::ranges::all_of(status->ranks, &rte::RankStatus::arrived);
      },
      comm::Expecting::processes);
}

/// Gives whether it was cancelled.
comm::Task<bool> await_end(std::shared_ptr<rte::LaunchedJob> job, int* exit_code, std::function<bool()> is_cancelled) {
  co_await comm::until([&] { return job->status()->ended || is_cancelled(); });
  const auto status = job->status();
  if (status->ended && exit_code != nullptr) *exit_code = status->exit_code;
  co_return !status->ended;
}

}  // namespace

int DPM_Comm_get_job(MPI_Comm comm, DPM_Job* job) {
  return guard(__func__, CommErrors(comm), [&] {
    require(job, "job") = DPM_JOB_NULL;
    if (comm == MPI_COMM_NULL) fail(Failure::comm, "the communicator is MPI_COMM_NULL");
    const Spanning* ours = Spanning::find(comm);
    if (ours == nullptr || !ours->launched) return;
    await_process_ids(*ours->launched);
    *job = new DPM_Job_object{ours->launched};
  });
}

int DPM_Job_free(DPM_Job* job) {
  return guard(__func__, CommErrors(), [&] {
    launched(require(job, "job"));
    delete std::exchange(*job, DPM_JOB_NULL);
  });
}

int DPM_Job_get_name(DPM_Job job, char* name, int* length) {
  return guard(__func__, CommErrors(),
               [&] { write_text(to_string(launched(job)->status()->id), DPM_MAX_JOB_NAME, name, length); });
}

int DPM_Job_size(DPM_Job job, int* size) {
  return guard(__func__, CommErrors(), [&] { require(size, "size") = launched(job)->status()->ranks.size(); });
}

int DPM_Job_get_host(DPM_Job job, int rank, char* name, int* length) {
  return guard(__func__, CommErrors(),
               [&] { write_text(rank_of(*launched(job)->status(), rank).host, MPI_MAX_PROCESSOR_NAME, name, length); });
}

int DPM_Job_get_pid(DPM_Job job, int rank, int* pid) {
  return guard(__func__, CommErrors(), [&] { require(pid, "pid") = rank_of(*launched(job)->status(), rank).pid; });
}

int DPM_Job_get_state(DPM_Job job, int rank, int* state, int* detail) {
  return guard(__func__, CommErrors(), [&] {
    std::tie(require(state, "state"), require(detail, "detail")) = state_of(*launched(job)->status(), rank);
  });
}

int DPM_Job_signal(DPM_Job job, int number) {
  return guard(__func__, CommErrors(), [&] {
    if (number < 1 || number >= NSIG) fail(Failure::argument, "{} is no signal's number", number);
    launched(job)->signal(number);
  });
}

int DPM_Job_wait(DPM_Job job, int* exit_code) {
  return guard(__func__, CommErrors(), [&] {
    await_end(launched(job), exit_code, [] { return false; }).finish(running_engine(), comm::Expecting::processes);
  });
}

int DPM_Job_iwait(DPM_Job job, int* exit_code, MPI_Request* request) {
  return guard(__func__, CommErrors(), [&] {
    require(request, "request") = MPI_REQUEST_NULL;
    const auto cancelled = std::make_shared<std::atomic<bool>>(false);
    comm::Task<bool> task = await_end(launched(job), exit_code, [cancelled] { return cancelled->load(); });
    const auto cancel = [cancelled] { *cancelled = true; };
    Request::publish(std::make_unique<TaskRequest>(std::make_shared<CommErrors>(), std::move(task), cancel),
                     Persistence::once, request);
  });
}
