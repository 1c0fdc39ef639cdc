#pragma once

#include <initializer_list>
#include <string>

namespace libdpm::comm {

/// A network library that is loaded when a process first needs it, and for good. Linking one would cost every program
/// its start-up time, and give it the library's signal handlers and memory hooks.
class SharedLibrary {
 public:
  struct Description {
    /// For messages.
    const char* name;
    const char* file;
    /// Each is NAME=VALUE. These libraries read the environment as they start, and offer no other way to say so. A
    /// setting of the user's stands, and afterwards the environment is as it was. If the native MPI has loaded the
    /// library, its settings stand too.
    std::initializer_list<const char*> settings;
    /// Runs once the library is there, while the settings still hold. It gets the handle of dlopen.
    void (*start)(void* handle, bool was_loaded_before);
  };

  explicit SharedLibrary(const Description& description);

  /// Throws an Error if the library could not be loaded, or lacks that symbol.
  void* find(const char* symbol) const;

 private:
  const char* name_;
  void* handle_;
  std::string problem_;
};

}  // namespace libdpm::comm
