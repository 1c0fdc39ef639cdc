#include "comm/transport/shared_library.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <vector>

#include "rte/base/error.hpp"

namespace libdpm::comm {
namespace {

/// Adds to the environment while it lives. setenv may free the array that another thread's getenv is reading, so the
/// process is shown a copy instead, which is never freed.
class TemporarySettings {
 public:
  explicit TemporarySettings(std::initializer_list<const char*> settings) {
    for (const char* setting : settings) {
      std::string name(setting, std::strchr(setting, '='));
      if (std::getenv(name.c_str()) != nullptr) continue;
      added_.push_back(std::move(name));
      copy_.push_back(const_cast<char*>(setting));
    }
    for (char** variable = usual_; variable != nullptr && *variable != nullptr; ++variable) copy_.push_back(*variable);
    copy_.push_back(nullptr);
    environ = copy_.data();
  }

  TemporarySettings(const TemporarySettings&) = delete;

  // What another thread or the library has changed meanwhile stays.
  ~TemporarySettings() {
    const bool is_untouched =
        environ == copy_.data() && std::equal(copy_.begin() + added_.size(), copy_.end() - 1, usual_);
    if (is_untouched) {
      environ = usual_;
    } else {
      for (const std::string& name : added_) unsetenv(name.c_str());
    }
  }

 private:
  char** const usual_ = environ;
  std::vector<char*>& copy_ = *new std::vector<char*>;
  std::vector<std::string> added_;
};

}  // namespace

SharedLibrary::SharedLibrary(const Description& description)
    : name_(description.name), handle_(dlopen(description.file, RTLD_LAZY | RTLD_NOLOAD)) {
  const bool was_loaded_before = handle_ != nullptr;
  std::optional<TemporarySettings> settings;
  if (!was_loaded_before) {
    settings.emplace(description.settings);
    handle_ = dlopen(description.file, RTLD_LAZY);
  }
  if (handle_ == nullptr) {
    problem_ = dlerror();
  } else {
    description.start(handle_, was_loaded_before);
  }
}

void* SharedLibrary::find(const char* symbol) const {
  if (handle_ == nullptr) fail(Failure::other, "cannot load {}: {}", name_, problem_);
  void* const entry = dlsym(handle_, symbol);
  if (entry == nullptr) fail(Failure::other, "this {} is too old: it has no {}", name_, symbol);
  return entry;
}

}  // namespace libdpm::comm
