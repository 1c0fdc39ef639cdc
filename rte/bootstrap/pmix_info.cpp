#include "rte/bootstrap/pmix_info.hpp"

#include "rte/base/error.hpp"

namespace libdpm::rte {

PmixInfo::~PmixInfo() {
  for (pmix_info_t& entry : entries_) PMIx_Value_destruct(&entry.value);
}

PmixInfo& PmixInfo::add(const char* key, PmixInfo& nested) {
  return add(key, pmix_data_array_t{PMIX_INFO, nested.size(), nested.data()}, PMIX_DATA_ARRAY);
}

PmixInfo& PmixInfo::load(const char* key, const void* value, pmix_data_type_t type) {
  check_pmix(PMIx_Info_load(&entries_.emplace_back(), key, value, type), "describe a job to PMIx");
  return *this;
}

void check_pmix(pmix_status_t status, std::string_view action) {
  if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return;
  fail(Failure::spawn, "cannot {}: {}", action, PMIx_Error_string(status));
}

pmix_proc_t pmix_process(const std::string& name_space, pmix_rank_t rank) {
  pmix_proc_t process{.rank = rank};
  name_space.copy(process.nspace, PMIX_MAX_NSLEN);
  return process;
}

const pmix_value_t* find_value(std::span<const pmix_info_t> info, std::string_view key) {
  for (const pmix_info_t& entry : info) {
    if (entry.key == key) return &entry.value;
  }
  return nullptr;
}

std::string to_text(const pmix_value_t& value) {
  switch (value.type) {
    case PMIX_STRING:
      return value.data.string != nullptr ? value.data.string : "";
    case PMIX_UNDEF:
      return "true";  // a switch may be given by its key alone
    case PMIX_BOOL:
      return value.data.flag ? "true" : "false";
    case PMIX_INT:
      return std::to_string(value.data.integer);
    case PMIX_INT32:
      return std::to_string(value.data.int32);
    case PMIX_UINT32:
      return std::to_string(value.data.uint32);
    case PMIX_SIZE:
      return std::to_string(value.data.size);
    default:
      return {};
  }
}

}  // namespace libdpm::rte
