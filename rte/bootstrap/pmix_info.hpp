#pragma once

#include <pmix.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace libdpm::rte {

/// Owns an array of pmix_info_t. Values are copied in.
class PmixInfo {
 public:
  PmixInfo() = default;
  PmixInfo(PmixInfo&&) = default;
  ~PmixInfo();

  /// The value must be of the C type that stands for `type`.
  template <class Value>
  PmixInfo& add(const char* key, Value value, pmix_data_type_t type) {
    return load(key, &value, type);
  }
  PmixInfo& add(const char* key, const std::string& text) { return load(key, text.c_str(), PMIX_STRING); }
  PmixInfo& add(const char* key, PmixInfo& nested);
  PmixInfo& add_count(const char* key, std::size_t count) { return add(key, std::uint32_t(count), PMIX_UINT32); }
  PmixInfo& load(const char* key, const void* value, pmix_data_type_t type);

  pmix_info_t* data() { return entries_.data(); }
  std::size_t size() const { return entries_.size(); }

 private:
  std::vector<pmix_info_t> entries_;
};

/// Throws "cannot <action>: <status>" unless the status is a success.
void check_pmix(pmix_status_t status, std::string_view action);

pmix_proc_t pmix_process(const std::string& name_space, pmix_rank_t rank);

/// Null if the key is absent.
const pmix_value_t* find_value(std::span<const pmix_info_t> info, std::string_view key);

/// A string, a switch or an integer as an MPI info key would hold it. Empty for other types.
std::string to_text(const pmix_value_t& value);

}  // namespace libdpm::rte
