#pragma once

namespace libdpm::api {

/// An object whose stand-in this thread is giving back to the native MPI.
///
/// The native MPI may hand the same handle to another thread before its free call has returned, so the object leaves
/// its table first. The attributes' delete callbacks still use the handle, and find the object here. They may free
/// others in turn.
template <class Handle, class Object>
class BeingFreed {
 public:
  BeingFreed(Handle handle, Object& object) : handle_(handle), object_(object), outer_(innermost) { innermost = this; }
  BeingFreed(const BeingFreed&) = delete;
  ~BeingFreed() { innermost = outer_; }

  static Object* find(Handle handle) {
    for (const BeingFreed* entry = innermost; entry != nullptr; entry = entry->outer_) {
      if (entry->handle_ == handle) return &entry->object_;
    }
    return nullptr;
  }

 private:
  [[gnu::tls_model("initial-exec")]] static inline thread_local constinit const BeingFreed* innermost = nullptr;

  Handle handle_;
  Object& object_;
  const BeingFreed* outer_;
};

}  // namespace libdpm::api
