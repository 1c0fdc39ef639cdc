#include "api/extensions/lasting_errors.hpp"

#include <mutex>

#include "api/objects/spanning.hpp"
#include "comm/native/native_mpi.hpp"

namespace libdpm::api {
namespace {

/// The handler of one of the native communicators, which the program may free while a request is pending.
class NativeErrors final : public ErrorTarget {
 public:
  explicit NativeErrors(MPI_Comm comm) : comm_(comm) {}

  /// It is kept in an attribute, whose deletion tells that the handle is gone.
  static std::shared_ptr<const ErrorTarget> of(MPI_Comm comm) {
    static std::mutex mutex;
    static int key = MPI_KEYVAL_INVALID;
    const std::lock_guard lock(mutex);
    if (key == MPI_KEYVAL_INVALID) NATIVE_CALL(MPI_Comm_create_keyval, MPI_COMM_NULL_COPY_FN, forget, &key, nullptr);
    Kept* kept = nullptr;
    int is_set = 0;
    NATIVE_CALL(MPI_Comm_get_attr, comm, key, static_cast<void*>(&kept), &is_set);
    if (!is_set) NATIVE_CALL(MPI_Comm_set_attr, comm, key, kept = new Kept(std::make_shared<NativeErrors>(comm)));
    return *kept;
  }

  void handle(int code, const std::string& text) const override { CommErrors(comm_).handle(code, text); }

 private:
  using Kept = std::shared_ptr<NativeErrors>;

  static int forget(MPI_Comm, int, void* value, void*) {
    const std::unique_ptr<Kept> kept(static_cast<Kept*>(value));
    (*kept)->comm_ = MPI_COMM_NULL;
    return MPI_SUCCESS;
  }

  std::atomic<MPI_Comm> comm_;
};

}  // namespace

std::shared_ptr<const ErrorTarget> lasting_errors_of(MPI_Comm comm) {
  Spanning* ours = Spanning::find(comm);
  return ours != nullptr ? ours->shared_from_this() : NativeErrors::of(comm);
}

}  // namespace libdpm::api
