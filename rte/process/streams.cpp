#include "rte/process/streams.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>

#include "rte/base/error.hpp"
#include "rte/job/job_status.hpp"
#include "rte/process/terminal.hpp"

namespace libdpm::rte {
namespace {

/// A longer line is broken, so that a rank that never ends one costs no more memory than this.
constexpr std::size_t line_limit = 64 << 10;
/// The most that a pipe can hold, unless root has raised fs.pipe-max-size.
constexpr std::size_t pipe_limit = 1 << 20;

Descriptor checked(int number, std::string_view action) {
  if (number < 0) fail_system(Failure::spawn, action);
  return Descriptor(number);
}

Descriptor copy_of(const Descriptor& stream) {
  return checked(fcntl(stream.get(), F_DUPFD_CLOEXEC, 0), "copy a descriptor");
}

/// False if `stop` closed first. It may be -1.
bool await(int descriptor, short event, int stop) {
  pollfd waits[]{{descriptor, event}, {stop, POLLIN}};
  while (poll(waits, 2, -1) < 0) continue;
  return waits[1].revents == 0;
}

bool write_all(int descriptor, std::string_view bytes, int stop) {
  while (!bytes.empty()) {
    if (!await(descriptor, POLLOUT, stop)) return false;
    const ssize_t size = write(descriptor, bytes.data(), bytes.size());
    if (size < 0 && errno != EINTR && errno != EAGAIN) return false;
    bytes.remove_prefix(std::max<ssize_t>(size, 0));
  }
  return true;
}

void copy_input(int input, std::vector<Descriptor> pipes, int stop) {
  char chunk[PIPE_BUF];  // a pipe that polls as writable takes this much without blocking
  while (!pipes.empty() && await(input, POLLIN, stop)) {
    const ssize_t size = read(input, chunk, sizeof chunk);
    if (size < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (size <= 0) return;
    std::erase_if(pipes, [&](const Descriptor& pipe) {
      return !write_all(pipe.get(), {chunk, std::size_t(size)}, stop);
    });
  }
}

/// Appends what a nonblocking pipe or pseudoterminal holds now. False at its end.
bool read_waiting(int pipe, std::string& bytes) {
  char chunk[PIPE_BUF];
  while (bytes.size() < pipe_limit) {
    const ssize_t size = read(pipe, chunk, sizeof chunk);
    if (size <= 0) return size < 0 && errno == EAGAIN;
    bytes.append(chunk, size);
  }
  return true;
}

/// Passes on the whole lines that the pipe holds now. At its end, or if this is the last time, closes it.
void pass_lines(JobStreams::Source& source, bool last_time) {
  std::string bytes;
  const bool ends = !read_waiting(source.pipe.get(), bytes) || last_time;

  std::string lines;
  std::string& line = source.unfinished_line;
  const auto end_line = [&] { lines.append(source.tag).append(std::exchange(line, {})).push_back('\n'); };
  for (const char character : bytes) {
    if (character == '\n' || line.size() == line_limit) end_line();
    if (character != '\n') line += character;
  }
  if (ends && !line.empty()) end_line();
  if (!write_all(source.sink.get(), lines, -1) || ends) source.pipe = {};
}

void tag_output(std::vector<JobStreams::Source> sources, int stop) {
  std::vector<pollfd> waits(sources.size() + 1, {stop, POLLIN});
  for (bool stopping = false; !stopping;) {
    for (std::size_t index = 0; index < sources.size(); ++index) waits[index].fd = sources[index].pipe.get();
    if (poll(waits.data(), waits.size(), -1) < 0) continue;
    stopping = waits.back().revents != 0;
    for (std::size_t index = 0; index < sources.size(); ++index) {
      if (sources[index].pipe && (stopping || waits[index].revents != 0)) pass_lines(sources[index], stopping);
    }
  }
}

bool is_alike(const Descriptor& one, const Descriptor& other) {
  const auto identity = [](int stream) {
    struct stat file {};
    fstat(stream, &file);
    return std::tuple(file.st_dev, file.st_ino, fcntl(stream, F_GETFL));
  };
  // If the two share their offset, other processes may be moving it on meanwhile.
  const off_t before = lseek(one.get(), 0, SEEK_CUR);
  const off_t offset = lseek(other.get(), 0, SEEK_CUR);
  return before <= offset && offset <= lseek(one.get(), 0, SEEK_CUR) && identity(one.get()) == identity(other.get());
}

}  // namespace

bool are_alike(const StandardStreams& one, const StandardStreams& other) {
  return std::ranges::equal(one, other, is_alike);
}

bool ends_at_terminal(const StreamSpec& spec, const StandardStreams& parent) {
  return spec.output_folder.empty() && isatty(parent[STDOUT_FILENO].get()) == 1;
}

void write_text(const Descriptor& stream, std::string_view text) { write_all(stream.get(), text, -1); }

JobStreams::JobStreams(Loop& loop, JobId job, const StreamSpec& spec, int ranks,
                       std::shared_ptr<const StandardStreams> parent, Input input)
    : loop_(loop),
      job_(job),
      spec_(spec),
      copies_input_(input == Input::piped || (spec.input_to_all ? ranks : std::ssize(spec.input_ranks)) > 1),
      parent_(std::move(parent)) {
  if (spec.tagged || copies_input_) running_ = open_pipe();
}

JobStreams::~JobStreams() { running_.writing = {}; }

StandardStreams JobStreams::open(int rank) {
  return {open_input(rank), open_output(rank, STDOUT_FILENO), open_output(rank, STDERR_FILENO)};
}

Descriptor JobStreams::open_input(int rank) {
  if (!spec_.gives_input_to(rank)) {
    return checked(::open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null");
  }
  if (!copies_input_) return copy_of((*parent_)[STDIN_FILENO]);
  Pipe pipe = open_pipe();
  input_pipes_.push_back(std::move(pipe.writing));
  return std::move(pipe.reading);
}

Descriptor JobStreams::open_output(int rank, int stream) {
  const std::string path =
      fmt::format("{}/{}.{}.{}", spec_.output_folder, to_string(job_), rank, stream == STDOUT_FILENO ? "out" : "err");
  Descriptor sink =
      spec_.output_folder.empty()
          ? copy_of((*parent_)[stream])
          : checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), "create " + quote(path));
  if (!spec_.tagged) return sink;
  Pipe pipe = stream == STDOUT_FILENO && ends_at_terminal(spec_, *parent_) ? open_pseudoterminal() : open_pipe();
  sources_.push_back({make_nonblocking(std::move(pipe.reading)), std::move(sink), fmt::format("[{}] ", rank)});
  return std::move(pipe.writing);
}

void JobStreams::start() try {
  const int stop = running_.reading.get();
  if (!input_pipes_.empty())
    input_thread_ = std::jthread(copy_input, (*parent_)[STDIN_FILENO].get(), std::move(input_pipes_), stop);
  if (sources_.empty()) return;
  output_thread_ = std::jthread([this, stop, sources = std::move(sources_)]() mutable {
    tag_output(std::move(sources), stop);
    loop_.post([alive = std::weak_ptr(finished_)] {
      if (const auto finished = alive.lock()) (*finished)();
    });
  });
} catch (const std::system_error& problem) {
  fail(Failure::spawn, "cannot start a thread: {}", spawn_error_message(problem.code().value()));
}

void JobStreams::finish(Callback finished) {
  *finished_ = std::move(finished);
  running_.writing = {};
  if (!output_thread_.joinable()) (*finished_)();
}

}  // namespace libdpm::rte
