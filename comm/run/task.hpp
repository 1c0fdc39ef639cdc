#pragma once

#include <coroutine>
#include <exception>
#include <functional>
#include <optional>
#include <utility>

#include "comm/engine/wait.hpp"

namespace libdpm::comm {

/// A procedure of several steps with waits between them, written once for its blocking and nonblocking forms.
///
/// A Task starts when it is called, and goes on only inside poll(). So it runs on the program's threads alone, and
/// may call the native MPI, unless it is given to in_background(). It waits with `co_await until(condition)`, or with
/// co_await on another Task. Parameters that it uses after its first wait should be values. It must not be destroyed
/// unfinished.
template <class Result>
class [[nodiscard]] Task {
 public:
  struct promise_type;
  using Handle = std::coroutine_handle<promise_type>;

  struct promise_type {
    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_value(Result value) { result.emplace(std::move(value)); }
    void unhandled_exception() { problem = std::current_exception(); }

    std::function<bool()> may_resume;
    std::optional<Result> result;
    std::exception_ptr problem;
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  /// Runs as far as it can. Whether it has finished.
  bool poll() {
    while (!handle_.done() && handle_.promise().may_resume()) handle_.resume();
    return handle_.done();
  }

  /// The result of a finished task, or its exception.
  Result take() {
    if (handle_.promise().problem) std::rethrow_exception(handle_.promise().problem);
    return std::move(*handle_.promise().result);
  }

  /// The blocking form.
  Result finish(ProgressEngine* engine, Expecting expecting) {
    wait_until(
        engine, [this] { return poll(); }, expecting);
    return take();
  }
  Result finish(ProgressEngine& engine, Expecting expecting) { return finish(&engine, expecting); }

  bool await_ready() { return handle_.done(); }
  void await_suspend(auto waiting) {
    waiting.promise().may_resume = [this] { return poll(); };
  }
  Result await_resume() { return take(); }

 private:
  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

/// The result of a Task that has none.
struct Done {};

template <class Condition>
class Until {
 public:
  explicit Until(Condition condition) : condition_(std::move(condition)) {}

  bool await_ready() { return condition_(); }
  void await_suspend(auto waiting) {
    waiting.promise().may_resume = [this] { return may_resume(); };
  }
  void await_resume() {
    if (problem_) std::rethrow_exception(problem_);
  }

 private:
  /// What the condition throws is thrown inside the task, and not at whoever polls it.
  bool may_resume() {
    try {
      return condition_();
    } catch (const std::exception&) {
      problem_ = std::current_exception();
      return true;
    }
  }

  Condition condition_;
  std::exception_ptr problem_;
};

template <class Condition>
Until<Condition> until(Condition condition) {
  return Until<Condition>(std::move(condition));
}

}  // namespace libdpm::comm
