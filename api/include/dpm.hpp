// Owning types for MPI's dynamic process calls and libdpm's extensions. It needs C++17, and is all inline.
//
// A call that returns an error throws dpm::Error. As in C, the error handler comes first, so set MPI_ERRORS_RETURN to
// get exceptions. Destructors never throw, and do nothing after MPI_Finalize.
#ifndef DPM_HPP
#define DPM_HPP

#include <dpm.h>

#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace dpm {

class Error : public std::runtime_error {
 public:
  explicit Error(int code) : std::runtime_error(text_of(code)), code_(code) {}

  int code() const noexcept { return code_; }
  int error_class() const noexcept {
    int result = MPI_ERR_UNKNOWN;
    MPI_Error_class(code_, &result);
    return result;
  }

 private:
  static std::string text_of(int code) {
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(code, text, &length);
    return text;
  }

  int code_;
};

/// For the result of any MPI or DPM function.
inline void check(int code) {
  if (code != MPI_SUCCESS) throw Error(code);
}

namespace detail {

inline bool is_finalized() noexcept {
  int flag = 0;
  MPI_Finalized(&flag);
  return flag != 0;
}

/// A handle with one owner. It converts to the plain handle, so it can be passed to any MPI call.
template <class Kind>
class Owner {
 public:
  using Handle = decltype(Kind::null());

  Owner() = default;
  /// Takes the handle over.
  explicit Owner(Handle handle) noexcept : handle_(handle) {}
  Owner(Owner&& other) noexcept : handle_(other.release()) {}
  Owner& operator=(Owner&& other) noexcept {
    Owner old(std::exchange(handle_, other.release()));
    return *this;
  }
  ~Owner() {
    if (!is_null() && !is_finalized()) Kind::free(&handle_);
  }

  Handle get() const noexcept { return handle_; }
  operator Handle() const noexcept { return handle_; }
  /// One MPI's null handles are not zero, so `if (owner)` would mislead: use is_null().
  explicit operator bool() const = delete;
  bool is_null() const noexcept { return handle_ == Kind::null(); }
  Handle release() noexcept { return std::exchange(handle_, Kind::null()); }

 protected:
  Handle handle_ = Kind::null();
};

struct CommKind {
  static MPI_Comm null() { return MPI_COMM_NULL; }
  static void free(MPI_Comm* handle) { MPI_Comm_free(handle); }
};

struct GroupKind {
  static MPI_Group null() { return MPI_GROUP_NULL; }
  static void free(MPI_Group* handle) {
    if (*handle != MPI_GROUP_EMPTY) MPI_Group_free(handle);
  }
};

struct InfoKind {
  static MPI_Info null() { return MPI_INFO_NULL; }
  static void free(MPI_Info* handle) { MPI_Info_free(handle); }
};

struct JobKind {
  static DPM_Job null() { return DPM_JOB_NULL; }
  static void free(DPM_Job* handle) { DPM_Job_free(handle); }
};

/// The last argument's value, of a function that writes its answer there.
template <class Answer, class Function, class... Arguments>
Answer ask(Function function, Arguments... arguments) {
  Answer answer{};
  check(function(arguments..., &answer));
  return answer;
}

}  // namespace detail

class Info : public detail::Owner<detail::InfoKind> {
 public:
  using Owner::Owner;
  Info() = default;
  Info(std::initializer_list<std::pair<std::string, std::string>> pairs) {
    for (const auto& [key, value] : pairs) set(key, value);
  }

  void set(const std::string& key, const std::string& value) {
    if (is_null()) check(MPI_Info_create(&handle_));
    check(MPI_Info_set(handle_, key.c_str(), value.c_str()));
  }
};

class Group : public detail::Owner<detail::GroupKind> {
 public:
  using Owner::Owner;

  int size() const { return detail::ask<int>(MPI_Group_size, handle_); }
};

/// A nonblocking call and the place of its result. If it is dropped while pending, it is waited for. An accept,
/// a connect or a wait for a job is cancelled first.
template <class Result, class Slot>
class Pending {
 public:
  /// `start` is called with where to put the result and the request.
  template <class Start>
  Pending(Slot initial, bool is_cancellable, Start start) : state_(new State{initial, is_cancellable}) {
    check(start(&state_->slot, &state_->request));
  }

  /// Whether get() would return without waiting. It throws the call's failure.
  bool test() {
    int is_complete = 0;
    check(MPI_Test(&state_->request, &is_complete, MPI_STATUS_IGNORE));
    return is_complete != 0;
  }

  void cancel() {
    if (state_->request != MPI_REQUEST_NULL) check(MPI_Cancel(&state_->request));
  }

  /// Waits, and hands the result over. Call it once.
  Result get() {
    check(MPI_Wait(&state_->request, MPI_STATUS_IGNORE));
    state_->is_taken = true;
    return static_cast<Result>(state_->slot);
  }

  /// For an array that goes to MPI_Waitany and the like. Complete it before you call get() or drop this object.
  MPI_Request release_request() noexcept { return std::exchange(state_->request, MPI_REQUEST_NULL); }

 private:
  struct State {
    Slot slot;
    bool is_cancellable;
    bool is_taken = false;
    MPI_Request request = MPI_REQUEST_NULL;

    ~State() {
      if (is_taken || detail::is_finalized()) return;
      if (is_cancellable && request != MPI_REQUEST_NULL) MPI_Cancel(&request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      // Only a Result frees what the slot holds.
      static_cast<void>(static_cast<Result>(slot));
    }
  };

  std::unique_ptr<State> state_;
};

class Comm;
/// Gives a null Comm if it was cancelled.
using PendingComm = Pending<Comm, MPI_Comm>;
using PendingDisconnect = Pending<void, MPI_Comm>;
/// Gives the exit code, or -1 if it was cancelled.
using PendingExit = Pending<int, int>;

/// One rank of a job, at one moment.
struct Process {
  enum class State {
    running = DPM_STATE_RUNNING,
    exited = DPM_STATE_EXITED,
    killed = DPM_STATE_KILLED,
    lost = DPM_STATE_LOST
  };

  std::string host;
  int pid = 0;
  State state = State::running;
  /// Its exit status, or the signal that killed it.
  int detail = 0;
};

/// Dropping it does nothing to the processes.
class Job : public detail::Owner<detail::JobKind> {
 public:
  using Owner::Owner;

  std::string name() const {
    char text[DPM_MAX_JOB_NAME];
    detail::ask<int>(DPM_Job_get_name, handle_, text);
    return text;
  }
  int size() const { return detail::ask<int>(DPM_Job_size, handle_); }

  Process process(int rank) const {
    char host[MPI_MAX_PROCESSOR_NAME];
    detail::ask<int>(DPM_Job_get_host, handle_, rank, host);
    int state = DPM_STATE_RUNNING;
    const int detail = detail::ask<int>(DPM_Job_get_state, handle_, rank, &state);
    return {host, detail::ask<int>(DPM_Job_get_pid, handle_, rank), static_cast<Process::State>(state), detail};
  }

  void signal(int number) const { check(DPM_Job_signal(handle_, number)); }
  /// Gives the exit code.
  int wait() const { return detail::ask<int>(DPM_Job_wait, handle_); }
  [[nodiscard]] PendingExit iwait() const {
    return {-1, true, [this](int* code, MPI_Request* request) { return DPM_Job_iwait(handle_, code, request); }};
  }
};

/// Dropping it calls MPI_Comm_free, which does not wait for the peers. disconnect() does.
class Comm : public detail::Owner<detail::CommKind> {
 public:
  using Owner::Owner;

  int rank() const { return detail::ask<int>(MPI_Comm_rank, handle_); }
  int size() const { return detail::ask<int>(MPI_Comm_size, handle_); }
  int remote_size() const { return detail::ask<int>(MPI_Comm_remote_size, handle_); }

  [[nodiscard]] Comm merge(bool high) const { return Comm(detail::ask<MPI_Comm>(MPI_Intercomm_merge, handle_, high)); }
  [[nodiscard]] Comm shrink() const { return Comm(detail::ask<MPI_Comm>(DPM_Comm_shrink, handle_)); }
  Group failed() const { return Group(detail::ask<MPI_Group>(DPM_Comm_get_failed, handle_)); }
  Job job() const { return Job(detail::ask<DPM_Job>(DPM_Comm_get_job, handle_)); }

  void disconnect() { check(MPI_Comm_disconnect(&handle_)); }
  [[nodiscard]] PendingDisconnect idisconnect() {
    return {MPI_COMM_NULL, false,
            [this](MPI_Comm*, MPI_Request* request) { return DPM_Comm_idisconnect(&handle_, request); }};
  }
};

/// Takes the parent communicator over, so keep one at a time. It is null in a program that was not spawned.
[[nodiscard]] inline Comm take_parent() { return Comm(detail::ask<MPI_Comm>(MPI_Comm_get_parent)); }

/// One program of a spawn. It borrows the info, and counts at the root only.
struct Program {
  std::string command;
  std::vector<std::string> arguments = {};
  int count = 1;
  MPI_Info info = MPI_INFO_NULL;
};

namespace detail {

/// Calls `spawn` with the five leading arguments of MPI_Comm_spawn_multiple, and then the rest.
template <class Spawn, class... Rest>
int with_programs(std::vector<Program> programs, Spawn spawn, Rest... rest) {
  std::vector<char*> commands;
  std::vector<std::vector<char*>> words(programs.size());
  std::vector<char**> arguments;
  std::vector<int> counts;
  std::vector<MPI_Info> infos;
  for (Program& program : programs) {
    std::vector<char*>& own = words[commands.size()];
    for (std::string& word : program.arguments) own.push_back(word.data());
    own.push_back(nullptr);
    commands.push_back(program.command.data());
    arguments.push_back(own.data());
    counts.push_back(program.count);
    infos.push_back(program.info);
  }
  return spawn(static_cast<int>(programs.size()), commands.data(), arguments.data(), counts.data(), infos.data(),
               rest...);
}

}  // namespace detail

// These are collective over `comm`.

[[nodiscard]] inline Comm spawn_multiple(const std::vector<Program>& programs, MPI_Comm comm = MPI_COMM_SELF,
                                         int root = 0) {
  MPI_Comm children = MPI_COMM_NULL;
  check(detail::with_programs(programs, MPI_Comm_spawn_multiple, root, comm, &children, MPI_ERRCODES_IGNORE));
  return Comm(children);
}

[[nodiscard]] inline Comm spawn(const Program& program, MPI_Comm comm = MPI_COMM_SELF, int root = 0) {
  return spawn_multiple(std::vector<Program>(1, program), comm, root);
}

[[nodiscard]] inline PendingComm ispawn_multiple(const std::vector<Program>& programs, MPI_Comm comm = MPI_COMM_SELF,
                                                 int root = 0) {
  return {MPI_COMM_NULL, false, [&](MPI_Comm* children, MPI_Request* request) {
            return detail::with_programs(programs, DPM_Comm_ispawn_multiple, root, comm, children, MPI_ERRCODES_IGNORE,
                                         request);
          }};
}

[[nodiscard]] inline PendingComm ispawn(const Program& program, MPI_Comm comm = MPI_COMM_SELF, int root = 0) {
  return ispawn_multiple(std::vector<Program>(1, program), comm, root);
}

[[nodiscard]] inline Comm accept(const std::string& port, MPI_Comm comm = MPI_COMM_SELF, int root = 0,
                                 MPI_Info info = MPI_INFO_NULL) {
  return Comm(detail::ask<MPI_Comm>(MPI_Comm_accept, port.c_str(), info, root, comm));
}

[[nodiscard]] inline Comm connect(const std::string& port, MPI_Comm comm = MPI_COMM_SELF, int root = 0,
                                  MPI_Info info = MPI_INFO_NULL) {
  return Comm(detail::ask<MPI_Comm>(MPI_Comm_connect, port.c_str(), info, root, comm));
}

[[nodiscard]] inline PendingComm iaccept(const std::string& port, MPI_Comm comm = MPI_COMM_SELF, int root = 0,
                                         MPI_Info info = MPI_INFO_NULL) {
  return {MPI_COMM_NULL, true, [&](MPI_Comm* client, MPI_Request* request) {
            return DPM_Comm_iaccept(port.c_str(), info, root, comm, client, request);
          }};
}

[[nodiscard]] inline PendingComm iconnect(const std::string& port, MPI_Comm comm = MPI_COMM_SELF, int root = 0,
                                          MPI_Info info = MPI_INFO_NULL) {
  return {MPI_COMM_NULL, true, [&](MPI_Comm* server, MPI_Request* request) {
            return DPM_Comm_iconnect(port.c_str(), info, root, comm, server, request);
          }};
}

/// An open port. Dropping it unpublishes its names, and closes it.
class Port {
 public:
  explicit Port(MPI_Info info = MPI_INFO_NULL) {
    char name[MPI_MAX_PORT_NAME];
    check(MPI_Open_port(info, name));
    name_ = name;
  }
  Port(Port&& other) noexcept : name_(std::exchange(other.name_, {})), services_(std::move(other.services_)) {}
  Port& operator=(Port&& other) noexcept {
    Port old(std::move(other));
    name_.swap(old.name_);
    services_.swap(old.services_);
    return *this;
  }
  ~Port() {
    if (name_.empty() || detail::is_finalized()) return;
    for (const auto& [service, info] : services_) MPI_Unpublish_name(service.c_str(), info, name_.c_str());
    MPI_Close_port(name_.c_str());
  }

  const std::string& name() const noexcept { return name_; }

  void publish(const std::string& service, Info info = {}) {
    check(MPI_Publish_name(service.c_str(), info, name_.c_str()));
    services_.emplace_back(service, std::move(info));
  }

 private:
  std::string name_;
  std::vector<std::pair<std::string, Info>> services_;
};

/// The name of the port that is published for a service.
inline std::string lookup(const std::string& service, MPI_Info info = MPI_INFO_NULL) {
  char port[MPI_MAX_PORT_NAME];
  check(MPI_Lookup_name(service.c_str(), info, port));
  return port;
}

}  // namespace dpm

#endif
