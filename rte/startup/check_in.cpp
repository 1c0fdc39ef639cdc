#include "rte/startup/check_in.hpp"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <csignal>
#include <cstdlib>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"
#include "rte/net/attachment.hpp"
#include "rte/net/socket.hpp"

namespace libdpm::rte {
namespace {

/// Only the end of the process closes it.
int connection = -1;

/// An orphan may have the same parent, but a fork clears the parent-death signal.
bool was_started_by(pid_t starter) {
  int death_signal = 0;
  prctl(PR_GET_PDEATHSIG, &death_signal);
  return starter != 0 && getppid() == starter && death_signal == SIGKILL;
}

bool is_readable(int socket, int milliseconds) {
  pollfd wait{socket, POLLIN};
  while (poll(&wait, 1, milliseconds) < 0) continue;
  return wait.revents != 0;
}

void die_with(int socket) {
  fcntl(socket, F_SETOWN, getpid());
  fcntl(socket, F_SETSIG, SIGKILL);
  fcntl(socket, F_SETFL, O_ASYNC | O_NONBLOCK);
  if (is_readable(socket, 0)) fail(Failure::other, "the process manager has ended this job");
}

void say(ExitNotice word) {
  if (connection >= 0) ::send(connection, &word, sizeof word, MSG_NOSIGNAL);
}

}  // namespace

std::string check_in_address(const std::string& socket, int rank, pid_t starter) {
  return fmt::format("{},{},{}", socket, rank, starter);
}

bool check_in(CheckIn when) {
  const char* found = std::getenv(check_in_variable);
  if (found == nullptr) return false;
  const std::string address = found;
  unsetenv(check_in_variable);
  const std::vector<std::string_view> fields = split(address, ',');
  if (fields.size() != 3) return false;
  if (when == CheckIn::behind_wrappers && was_started_by(parse_integer<pid_t>(fields[2]).value_or(0))) return false;

  // A rank that cannot check in, as from another network namespace, can still run on what it has inherited.
  Descriptor socket = connect_locally(fields[0]);
  if (!socket || !is_same_user(socket.get())) return false;
  const int rank = parse_integer<int>(fields[1]).value_or(-1);
  ::send(socket.get(), &rank, sizeof rank, MSG_NOSIGNAL);
  std::byte answer{};
  Attachments attached;
  if (!is_readable(socket.get(), -1) || receive_with_attachment(socket.get(), {&answer, 1}, attached) != 1)
    return false;
  if (!attached.empty()) {
    if (attached.front().empty()) fail(Failure::other, "cannot take the PMI socket: {}", system_message(EMFILE));
    setenv("PMI_FD", std::to_string(attached.front().front().release()).c_str(), 1);
  }
  die_with(socket.get());
  connection = socket.release();
  pthread_atfork(nullptr, nullptr, [] { const Descriptor not_the_childs(std::exchange(connection, -1)); });
  return true;
}

void check_out() { say({ExitNotice::Kind::finalized}); }

void report_abort(int exit_code) { say({ExitNotice::Kind::aborted, exit_code}); }

}  // namespace libdpm::rte
