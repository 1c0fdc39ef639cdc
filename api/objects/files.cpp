#include "api/objects/files.hpp"

#include <map>

#include "api/entry/export.hpp"
#include "comm/native/world.hpp"

namespace libdpm::api {
namespace {

std::shared_ptr<MPI_Errhandler> handler_of(MPI_File file) {
  const auto unswapped = comm::SwappedHandler::exclude();
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  NATIVE_CALL(MPI_File_get_errhandler, file, &handler);
  return {new MPI_Errhandler(handler), [](MPI_Errhandler* reference) {
            if (comm::is_world_open()) NATIVE(MPI_Errhandler_free)(reference);
            delete reference;
          }};
}

/// The functions behind the program's handlers. An MPI calls a handler only on a file that is open.
class HandlerFunctions {
 public:
  void add(MPI_Errhandler handler, MPI_File_errhandler_function* function) {
    const std::lock_guard lock(mutex_);
    functions_[handler] = function;
  }

  MPI_File_errhandler_function* find(MPI_Errhandler handler) {
    const std::lock_guard lock(mutex_);
    return functions_[handler];
  }

 private:
  std::mutex mutex_;
  std::map<MPI_Errhandler, MPI_File_errhandler_function*> functions_;
};

HandlerFunctions& handler_functions() {
  static auto* const instance = new HandlerFunctions;
  return *instance;
}

void handle_without_file(MPI_Errhandler handler, int code, const std::string& text) {
  if (is_fatal(handler)) die(code, text);
  MPI_File none = MPI_FILE_NULL;
  if (auto* function = handler_functions().find(handler)) function(&none, &code);
}

}  // namespace

MPI_File SpanningFile::publish(std::unique_ptr<comm::File> file) {
  const auto ours = std::make_shared<SpanningFile>();
  ours->file_ = std::move(file);
  ours->handler_ = handler_of(MPI_FILE_NULL);
  ours->self_ = ours;
  table.insert(ours->native(), ours.get());
  return ours->native();
}

void SpanningFile::close() {
  table.erase(native(), this);
  self_.reset();
  std::exchange(file_, nullptr)->close();
}

void SpanningFile::set_errhandler(MPI_Errhandler handler) {
  const comm::SwappedHandler swapped(native(), handler);
  handler_ = handler_of(native());
}

MPI_Errhandler SpanningFile::errhandler() const {
  const comm::SwappedHandler swapped(native(), *handler_);
  MPI_Errhandler reference = MPI_ERRHANDLER_NULL;
  NATIVE_CALL(MPI_File_get_errhandler, native(), &reference);
  return reference;
}

void SpanningFile::handle(int code, const std::string& text) const {
  if (*handler_ == MPI_ERRORS_RETURN) return;
  if (!file_ || is_fatal(*handler_)) return handle_without_file(*handler_, code, text);
  // The handler may close the file.
  const std::shared_ptr<const SpanningFile> kept = shared_from_this();
  comm::SwappedHandler swapped(native(), *handler_);
  NATIVE(MPI_File_call_errhandler)(native(), code);
  if (!file_) swapped.dismiss();
}

void DefaultFileErrors::handle(int code, const std::string& text) const {
  handle_without_file(*handler_of(MPI_FILE_NULL), code, text);
}

DPM_ENTRY(MPI_File_create_errhandler, (MPI_File_errhandler_function * function, MPI_Errhandler* handler)) {
  const int code = NATIVE(MPI_File_create_errhandler)(function, handler);
  if (code == MPI_SUCCESS) handler_functions().add(*handler, function);
  return code;
}

}  // namespace libdpm::api
