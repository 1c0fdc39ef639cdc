#include "rte/names/name_store.hpp"

#include <pwd.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "rte/base/error.hpp"
#include "rte/base/settings.hpp"
#include "rte/base/text.hpp"
#include "rte/hosts/hosts.hpp"
#include "rte/names/record_file.hpp"
#include "rte/names/shared_folder.hpp"

namespace libdpm::rte {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view record_extension = ".name";

std::string home_folder() {
  if (const char* home = std::getenv("HOME"); home != nullptr && *home != '\0') return home;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> storage{};
  ::getpwuid_r(::geteuid(), &entry, storage.data(), storage.size(), &found);
  if (found == nullptr) fail(Failure::other, "there is no home folder for published names: set DPM_NAME_DIR");
  return entry.pw_dir;
}

fs::path name_folder() {
  const std::string chosen = settings::name_dir.text();
  std::error_code problem;
  fs::path folder = fs::absolute(chosen.empty() ? home_folder() + "/.dpm/names" : chosen, problem);
  if (problem) fail(Failure::other, "cannot find the name folder (DPM_NAME_DIR): {}", problem.message());
  return folder;
}

void make_private_folders(const fs::path& folder) {
  if (::access(folder.c_str(), F_OK) == 0) return;
  if (folder.has_relative_path()) make_private_folders(folder.parent_path());
  if (::mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    fail_system(errno == ENOSPC ? Failure::no_space : Failure::other,
                fmt::format("make the name folder {} (DPM_NAME_DIR)", quote(folder.native())));
  }
}

/// FNV-1a of 128 bits, which makes a file name of any bytes. A record holds its service name in full as well.
std::string digest(std::string_view text) {
  __extension__ using Wide = unsigned __int128;
  Wide hash = Wide{0x6c62272e07bb0142} << 64 | 0x62b821756295c58d;
  for (const unsigned char byte : text) hash = (hash ^ byte) * (Wide{1} << 88 | 0x13b);
  return fmt::format("{:032x}", hash);
}

template <class Value>
using Choices = std::initializer_list<std::pair<std::string_view, Value>>;

template <class Value>
std::optional<Value> choice_in(const Info& info, std::string_view key, Choices<Value> choices) {
  const auto found = info.find(key);
  if (found == info.end()) return {};
  std::string known;
  for (const auto& [word, value] : choices) {
    if (lower_case(trim(found->second)) == word) return value;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", word);
  }
  fail(Failure::info_value, "the info key {} is {}, but must be one of {}", key, quote(found->second), known);
}

std::optional<NameScope> scope_in(const Info& info) {
  const auto range = choice_in<NameScope>(
      info, "range", {{"nspace", NameScope::job}, {"session", NameScope::user}, {"global", NameScope::user}});
  const auto global = info.find("ompi_global_scope");
  if (global == info.end()) return range;
  const std::optional<bool> is_global = parse_switch(global->second);
  if (!is_global) {
    fail(Failure::info_value, "the info key ompi_global_scope is {}, but must be true or false", quote(global->second));
  }
  if (*is_global && range == NameScope::job) {
    fail(Failure::info_value, "the info keys ompi_global_scope and range conflict");
  }
  return *is_global ? NameScope::user : std::min(NameScope::family, range.value_or(NameScope::family));
}

std::vector<NameScope> scopes_to_search(const Info& info) {
  if (const std::optional<NameScope> scope = scope_in(info)) return {*scope};
  return {NameScope::job, NameScope::family, NameScope::user};
}

Persistence persistence_in(const Info& info) {
  constexpr auto brief = Persistence::publisher;
  constexpr auto lasting = Persistence::indefinite;
  return choice_in<Persistence>(info, "persistence",
                                {{"proc", brief}, {"app", brief}, {"session", lasting}, {"indef", lasting}})
      .value_or(brief);
}

/// The file's record if it is live. If not, the file is cleared away.
std::optional<NameRecord> read_or_clear(const RecordFile& file) {
  std::optional<NameRecord> record = file.live_record();
  if (!record) file.clear_away();
  return record;
}

void for_each_record(auto visit) {
  const fs::path folder = name_folder();
  refresh_path(folder / "");
  std::error_code problem;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, problem)) {
    if (entry.path().extension() != record_extension) continue;
    const auto file = RecordFile::open(entry.path());
    if (!file) continue;
    if (auto record = read_or_clear(*file)) visit(*file, std::move(*record));
  }
  if (problem && problem != std::errc::no_such_file_or_directory) {
    fail(Failure::other, "cannot list the name folder {}: {}", quote(folder.native()), problem.message());
  }
}

}  // namespace

NameStore::~NameStore() {
  for (const auto& [path, held] : held_) {
    try {
      if (const auto file = RecordFile::open(path); file && file->is(held)) file->remove();
    } catch (const Error&) {
      // The record is dead all the same once its lock is gone.
    }
  }
}

std::string NameStore::path_of(std::string_view service, NameScope scope) const {
  const std::string circle = scope == NameScope::user ? "" : "-" + to_string(scope == NameScope::job ? job_ : family_);
  return name_folder() / fmt::format("{}-{}{}{}", digest(service), to_string(scope), circle, record_extension);
}

void NameStore::publish(std::string_view service, std::string_view port, const Info& info) {
  if (service.size() > name_length_limit || port.size() > name_length_limit) {
    fail(Failure::service, "a service name or port name may have {} bytes at most", name_length_limit);
  }
  const NameRecord record{.service = std::string(service),
                          .port = std::string(port),
                          .scope = scope_in(info).value_or(NameScope::user),
                          .persistence = persistence_in(info),
                          .job = job_,
                          .host = this_host_name(),
                          .pid = ::getpid()};
  const std::string path = path_of(service, record.scope);
  make_private_folders(name_folder());

  const std::lock_guard guard(mutex_);
  RecordFile file = RecordFile::open_or_create(path);
  if (const auto other = file.live_record()) {
    fail(Failure::service, "the service {} is already published, by process {} on {}", quote(other->service),
         other->pid, quote(other->host));
  }
  Descriptor held = std::move(file).publish(record);
  if (record.persistence == Persistence::publisher) held_[path] = std::move(held);
}

void NameStore::unpublish(std::string_view service, std::string_view port, const Info& info) {
  const std::lock_guard guard(mutex_);
  bool has_other_port = false;
  for (const NameScope scope : scopes_to_search(info)) {
    const std::string path = path_of(service, scope);
    const auto file = RecordFile::open(path);
    const auto record = file ? read_or_clear(*file) : std::nullopt;
    if (!file || !record || record->service != service) continue;
    if (record->port == port) {
      file->remove();
      held_.erase(path);
      return;
    }
    has_other_port = true;
  }
  fail(Failure::service, "the service {} is not published{}", quote(service), has_other_port ? " with that port" : "");
}

std::optional<std::string> NameStore::find(std::string_view service, const Info& info) {
  for (const NameScope scope : scopes_to_search(info)) {
    const auto file = RecordFile::open(path_of(service, scope));
    const auto record = file ? read_or_clear(*file) : std::nullopt;
    if (record && record->service == service) return record->port;
  }
  return {};
}

std::vector<NameRecord> list_names() {
  std::vector<NameRecord> records;
  for_each_record([&](const RecordFile&, NameRecord record) { records.push_back(std::move(record)); });
  std::ranges::sort(records, {}, [](const NameRecord& record) { return std::tie(record.service, record.scope); });
  return records;
}

int remove_name(std::string_view service) {
  int removed = 0;
  for_each_record([&](const RecordFile& file, const NameRecord& record) {
    if (record.service != service) return;
    file.remove();
    ++removed;
  });
  return removed;
}

}  // namespace libdpm::rte
