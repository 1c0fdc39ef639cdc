#include "rte/bootstrap/pmix_upcalls.hpp"

#include <memory>

#include "rte/base/error.hpp"
#include "rte/base/log.hpp"
#include "rte/bootstrap/pmix_info.hpp"
#include "rte/workarounds/pmix_groups.hpp"

namespace libdpm::rte {
namespace {

/// Tells the job, and only then lets the rank go on: so the job hears of it before it hears of the rank's exit.
pmix_status_t tell_job(const pmix_proc_t& process, std::function<void(JobControl&, int)> tell, pmix_op_cbfunc_t done,
                       void* context) {
  const auto answer = [done, context](pmix_status_t status) {
    if (done != nullptr) done(status, context);
  };
  for_job_of(
      process,
      [tell = std::move(tell), answer](JobControl& job, int rank) {
        tell(job, rank);
        answer(PMIX_SUCCESS);
      },
      answer);
  return PMIX_SUCCESS;
}

pmix_status_t client_connected(const pmix_proc_t* process, void*, pmix_op_cbfunc_t, void*) {
  tell_job(*process, &JobControl::joined, nullptr, nullptr);
  return PMIX_OPERATION_SUCCEEDED;
}

pmix_status_t client_finalized(const pmix_proc_t* process, void*, pmix_op_cbfunc_t done, void* context) {
  return tell_job(*process, &JobControl::left, done, context);
}

pmix_status_t abort_job(const pmix_proc_t* process, void*, int code, const char* message, pmix_proc_t*, std::size_t,
                        pmix_op_cbfunc_t done, void* context) {
  std::string text = message != nullptr ? message : "";
  if (text == "N/A") text.clear();  // Open MPI's word for no message
  return tell_job(
      *process, [code, text](JobControl& job, int rank) { job.aborted(rank, code, text); }, done, context);
}

// The server calls the next two once all of its own clients have entered, and there are no others to wait for or
// exchange data with.

pmix_status_t fence(const pmix_proc_t*, std::size_t, const pmix_info_t*, std::size_t, char*, std::size_t,
                    pmix_modex_cbfunc_t done, void* context) {
  done(PMIX_SUCCESS, nullptr, 0, context, nullptr, nullptr);
  return PMIX_SUCCESS;
}

pmix_status_t connect_or_disconnect(const pmix_proc_t*, std::size_t, const pmix_info_t*, std::size_t,
                                    pmix_op_cbfunc_t done, void* context) {
  done(PMIX_SUCCESS, context);
  return PMIX_SUCCESS;
}

/// Open MPI 5 makes a communicator from a group this way. All members have entered, as for a fence, and what they still
/// lack is a number that no other communicator of theirs has.
pmix_status_t group(pmix_group_operation_t operation, char*, const pmix_proc_t* members, std::size_t member_count,
                    const pmix_info_t* directives, std::size_t directive_count, pmix_info_cbfunc_t done,
                    void* context) {
  if (operation != PMIX_GROUP_CONSTRUCT) return answer_to_group_destruct;
  // From the top down, since Open MPI numbers its predefined communicators from 0.
  static std::size_t next_context_id = UINT32_MAX;
  auto results = std::make_unique<PmixInfo>();
  const pmix_value_t* wants_id = find_value({directives, directive_count}, PMIX_GROUP_ASSIGN_CONTEXT_ID);
  if (wants_id != nullptr && to_text(*wants_id) == "true")
    results->add(PMIX_GROUP_CONTEXT_ID, next_context_id--, PMIX_SIZE);
  results->add(PMIX_GROUP_MEMBERSHIP, pmix_data_array_t{PMIX_PROC, member_count, const_cast<pmix_proc_t*>(members)},
               PMIX_DATA_ARRAY);
  PmixInfo* const handed_over = results.release();
  done(
      PMIX_SUCCESS, handed_over->data(), handed_over->size(), context,
      [](void* used) { delete static_cast<PmixInfo*>(used); }, handed_over);
  return PMIX_SUCCESS;
}

/// The attributes of a spawn that are keys of MPI_Comm_spawn under another name.
constexpr std::pair<const char*, const char*> spawn_attributes[]{
    {PMIX_WDIR, "wdir"},         {PMIX_HOST, "host"},
    {PMIX_HOSTFILE, "hostfile"}, {PMIX_ADD_HOST, "add-host"},
    {PMIX_MAPBY, "map_by"},      {PMIX_ADD_HOSTFILE, "add-hostfile"},
    {PMIX_RANKBY, "rank_by"},    {PMIX_BINDTO, "bind_to"},
    {PMIX_PPR, "ppr"},           {PMIX_NON_PMI, "ompi_non_mpi"},
};

void add_keys(Info& keys, std::span<const pmix_info_t> attributes) {
  for (const auto& [attribute, key] : spawn_attributes) {
    if (const pmix_value_t* value = find_value(attributes, attribute)) keys[key] = to_text(*value);
  }
}

ProgramRequest read_program(const pmix_app_t& app, std::span<const pmix_info_t> job_attributes) {
  ProgramRequest program{app.cmd != nullptr ? app.cmd : "", {}, app.maxprocs};
  for (char** word = app.argv; word != nullptr && *word != nullptr; ++word) {
    if (word != app.argv) program.arguments.emplace_back(*word);
  }
  for (char** entry = app.env; entry != nullptr && *entry != nullptr; ++entry)
    program.info["env"] += fmt::format("{}\n", *entry);
  if (app.cwd != nullptr) program.info["wdir"] = app.cwd;
  add_keys(program.info, job_attributes);
  add_keys(program.info, {app.info, app.ninfo});
  return program;
}

pmix_status_t spawn(const pmix_proc_t* process, const pmix_info_t* attributes, std::size_t attribute_count,
                    const pmix_app_t* apps, std::size_t app_count, pmix_spawn_cbfunc_t done, void* context) {
  SpawnRequest request;
  for (const pmix_app_t& app : std::span(apps, app_count))
    request.programs.push_back(read_program(app, {attributes, attribute_count}));
  for_job_of(
      *process,
      [=](JobControl& job, int rank) {
        done(PMIX_SUCCESS, pmix_process(namespace_of(job.spawn(rank, request)), 0).nspace, context);
      },
      [=](pmix_status_t status) { done(status, pmix_process("", 0).nspace, context); });
  return PMIX_SUCCESS;
}

void client_lost(std::size_t, pmix_status_t, const pmix_proc_t* source, pmix_info_t* details, std::size_t detail_count,
                 pmix_info_t*, std::size_t, pmix_event_notification_cbfunc_fn_t done, void* context) {
  tell_job(*source, &JobControl::lost, nullptr, nullptr);
  // Losses that come close together are reported as one.
  for (const pmix_info_t& detail : std::span(details, detail_count)) {
    if (detail.value.type == PMIX_PROC && detail.key == std::string_view(PMIX_PROCID))
      tell_job(*detail.value.data.proc, &JobControl::lost, nullptr, nullptr);
  }
  if (done != nullptr) done(PMIX_EVENT_ACTION_COMPLETE, nullptr, 0, nullptr, nullptr, context);
}

pmix_status_t status_of(const Error& error) {
  if (error.failure() == Failure::name) return PMIX_ERR_NOT_FOUND;
  return error.failure() == Failure::spawn ? PMIX_ERR_JOB_FAILED_TO_LAUNCH : PMIX_ERROR;
}

}  // namespace

PmixUpcallTarget& pmix_upcall_target() {
  static PmixUpcallTarget host;
  return host;
}

std::string namespace_of(JobId job) { return fmt::format("{}-{}", to_string(job), pmix_upcall_target().secret); }

void for_job_of(const pmix_proc_t& process, std::function<void(JobControl&, int)> work,
                std::function<void(pmix_status_t)> failed) {
  pmix_upcall_target().loop->post([name = std::string(process.nspace), rank = int(process.rank), work = std::move(work),
                                   failed = std::move(failed)] {
    const auto job = pmix_upcall_target().jobs.find(name);
    if (job == pmix_upcall_target().jobs.end() || rank < 0) return failed(PMIX_ERR_NOT_FOUND);
    try {
      work(*job->second, rank);
    } catch (const Error& error) {
      trace("refused rank {} of job {}: {}", rank, name.substr(0, name.find('-')), error.what());
      failed(status_of(error));
    }
  });
}

pmix_server_module_t pmix_upcalls() {
  pmix_server_module_t module{.client_connected = client_connected,
                              .client_finalized = client_finalized,
                              .abort = abort_job,
                              .fence_nb = fence,
                              .spawn = spawn,
                              .connect = connect_or_disconnect,
                              .disconnect = connect_or_disconnect,
                              .group = group};
  add_name_upcalls(module);
  return module;
}

void watch_for_lost_pmix_clients() {
  static pmix_status_t event = PMIX_ERR_LOST_CONNECTION;
  PMIx_Register_event_handler(
      &event, 1, nullptr, 0, client_lost, [](pmix_status_t, std::size_t, void*) {}, nullptr);
}

}  // namespace libdpm::rte
