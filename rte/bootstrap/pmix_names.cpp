// PMIx_Publish, PMIx_Lookup and PMIx_Unpublish, over the user's published names.

#include <memory>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"
#include "rte/bootstrap/pmix_info.hpp"
#include "rte/bootstrap/pmix_upcalls.hpp"

namespace libdpm::rte {
namespace {

/// A string is stored as it is, so that MPI_Lookup_name can find it. Any other value is packed, after a null byte.
std::string to_stored(const pmix_value_t& value) {
  if (value.type == PMIX_STRING) return to_text(value);
  pmix_data_buffer_t buffer{};
  PMIx_Data_pack(nullptr, &buffer, const_cast<pmix_value_t*>(&value), 1, PMIX_VALUE);
  const std::unique_ptr<char, decltype(&std::free)> owner(buffer.base_ptr, std::free);
  return '\0' + std::string(buffer.base_ptr, buffer.bytes_used);
}

void load_stored(std::string stored, pmix_value_t& value) {
  if (!stored.starts_with('\0')) return check_pmix(PMIx_Value_load(&value, stored.c_str(), PMIX_STRING), "copy a name");
  const std::size_t size = stored.size() - 1;
  pmix_data_buffer_t buffer{&stored[1], &stored[1] + size, &stored[1], size, size};
  std::int32_t count = 1;
  check_pmix(PMIx_Data_unpack(nullptr, &buffer, &value, &count, PMIX_VALUE), "read a published value");
}

/// The range and persistence, as the keys of MPI_Publish_name.
Info publishing_keys(std::span<const pmix_info_t> attributes) {
  Info keys;
  if (const pmix_value_t* range = find_value(attributes, PMIX_RANGE);
      range && range->data.range == PMIX_RANGE_NAMESPACE) {
    keys["range"] = "nspace";
  }
  if (const pmix_value_t* persistence = find_value(attributes, PMIX_PERSISTENCE)) {
    if (persistence->data.persist == PMIX_PERSIST_INDEF) keys["persistence"] = "indef";
  }
  return keys;
}

std::vector<std::string> to_strings(char** array) {
  std::vector<std::string> strings;
  while (array != nullptr && *array != nullptr) strings.emplace_back(*array++);
  return strings;
}

pmix_status_t publish(const pmix_proc_t* process, const pmix_info_t* info, std::size_t count, pmix_op_cbfunc_t done,
                      void* context) {
  Info names;
  for (const pmix_info_t& entry : std::span(info, count)) {
    if (!std::string_view(entry.key).starts_with("pmix.")) names[entry.key] = to_stored(entry.value);
  }
  for_job_of(
      *process,
      [=, keys = publishing_keys({info, count})](JobControl& job, int) {
        for (const auto& [service, port] : names) job.publish(service, port, keys);
        done(PMIX_SUCCESS, context);
      },
      [=](pmix_status_t status) { done(status, context); });
  return PMIX_SUCCESS;
}

pmix_status_t unpublish(const pmix_proc_t* process, char** keys, const pmix_info_t*, std::size_t, pmix_op_cbfunc_t done,
                        void* context) {
  for_job_of(
      *process,
      [=, services = to_strings(keys)](JobControl& job, int) {
        for (const std::string& service : services.empty() ? job.published() : services) job.unpublish(service);
        done(PMIX_SUCCESS, context);
      },
      [=](pmix_status_t status) { done(status, context); });
  return PMIX_SUCCESS;
}

/// Names are files that any of the user's hosts may write, so a lookup that waits has to poll.
class Lookup : public std::enable_shared_from_this<Lookup> {
 public:
  Lookup(const pmix_proc_t& asker, char** keys, std::span<const pmix_info_t> attributes, pmix_lookup_cbfunc_t done,
         void* context)
      : asker_(asker), missing_(to_strings(keys)), done_(done), context_(context) {
    const pmix_value_t* wait = find_value(attributes, PMIX_WAIT);
    const pmix_value_t* timeout = find_value(attributes, PMIX_TIMEOUT);
    const int seconds = timeout != nullptr ? parse_integer<int>(to_text(*timeout)).value_or(0) : 0;
    if (wait != nullptr && to_text(*wait) != "false")
      deadline_ = seconds > 0 ? deadline_after(Seconds(seconds)) : never;
  }
  ~Lookup() {
    for (pmix_pdata_t& entry : found_) PMIx_Value_destruct(&entry.value);
  }

  void look() {
    const auto self = shared_from_this();
    for_job_of(
        asker_, [self](JobControl& job, int) { self->look_in(job); },
        [self](pmix_status_t status) { self->answer(status); });
  }

 private:
  void look_in(JobControl& job) {
    std::erase_if(missing_, [&](const std::string& service) {
      const std::optional<std::string> stored = job.lookup(service);
      if (!stored) return false;
      pmix_pdata_t& entry = found_.emplace_back();
      entry.proc.rank = PMIX_RANK_UNDEF;
      service.copy(entry.key, PMIX_MAX_KEYLEN);
      load_stored(*stored, entry.value);
      return true;
    });
    if (missing_.empty()) return answer(PMIX_SUCCESS);
    if (!deadline_) return answer(found_.empty() ? PMIX_ERR_NOT_FOUND : PMIX_SUCCESS);
    if (Clock::now() > *deadline_) return answer(PMIX_ERR_TIMEOUT);
    const auto pause = std::make_shared<Timer>(*pmix_upcall_target().loop);
    pause->start(Seconds(0.02), [pause, self = shared_from_this()] { self->look(); });
  }

  void answer(pmix_status_t status) {
    done_(status, found_.data(), status == PMIX_SUCCESS ? found_.size() : 0, context_);
  }

  pmix_proc_t asker_;
  std::vector<std::string> missing_;
  std::vector<pmix_pdata_t> found_;
  /// Unset if it does not wait.
  std::optional<Deadline> deadline_;
  pmix_lookup_cbfunc_t done_;
  void* context_;
};

pmix_status_t lookup(const pmix_proc_t* process, char** keys, const pmix_info_t* attributes, std::size_t count,
                     pmix_lookup_cbfunc_t done, void* context) {
  std::make_shared<Lookup>(*process, keys, std::span(attributes, count), done, context)->look();
  return PMIX_SUCCESS;
}

}  // namespace

void add_name_upcalls(pmix_server_module_t& module) {
  module.publish = publish;
  module.lookup = lookup;
  module.unpublish = unpublish;
}

}  // namespace libdpm::rte
