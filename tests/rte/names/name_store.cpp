#include "rte/names/name_store.hpp"

#include <sys/resource.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "support/errors.hpp"
#include "support/scratch.hpp"

using namespace libdpm;
using namespace libdpm::rte;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

struct Names {
  ScratchFolder folder;
  ScopedVariable setting{"DPM_NAME_DIR", folder / "deep/names"};
  NameStore mine{JobId{1}};
  NameStore stranger{JobId{2}};

  std::vector<fs::path> files() const { return {fs::directory_iterator(folder / "deep/names"), {}}; }
};

}  // namespace

TEST_CASE_FIXTURE(Names, "a name is found until it is unpublished") {
  CHECK(stranger.find("ocean", {}) == std::nullopt);
  mine.publish("ocean", "port", {});
  CHECK(stranger.find("ocean", {}) == "port");
  check_fails(Failure::service, "already published", [&] { stranger.publish("ocean", "other", {}); });
  check_fails(Failure::service, "with that port", [&] { stranger.unpublish("ocean", "other", {}); });
  mine.unpublish("ocean", "port", {});
  check_fails(Failure::service, "\"ocean\" is not published", [&] { mine.unpublish("ocean", "port", {}); });
  CHECK(files().empty());
}

TEST_CASE_FIXTURE(Names, "any bytes make a service name, and only the owner can read its record") {
  const std::vector services{""s, "../../x"s, "a\0b"s, "a\0c"s, "A"s, "a"s, std::string(name_length_limit, '/')};
  for (const std::string& service : services) mine.publish(service, service, {});
  for (const std::string& service : services) CHECK(stranger.find(service, {}) == service);
  CHECK(list_names().size() == services.size());
  CHECK(fs::status(folder / "deep").permissions() == fs::perms::owner_all);
  for (const fs::path& file : files()) CHECK(fs::status(file).permissions() == static_cast<fs::perms>(0600));
  check_fails(Failure::service, "4096 bytes", [&] { mine.publish(services.back() + "/", "port", {}); });
}

TEST_CASE_FIXTURE(Names, "a killed publisher's name is gone, and can be published again") {
  const pid_t publisher = ::fork();
  if (publisher == 0) {
    mine.publish("ocean", "old", {});
    ::raise(SIGKILL);
  }
  ::waitpid(publisher, nullptr, 0);
  REQUIRE(files().size() == 1);
  SUBCASE("found dead") { CHECK(stranger.find("ocean", {}) == std::nullopt); }
  SUBCASE("never looked at") {}
  stranger.publish("ocean", "new", {});
  CHECK(mine.find("ocean", {}) == "new");
}

TEST_CASE_FIXTURE(Names, "only a persistent name outlives its publisher") {
  {
    NameStore publisher(JobId{3});
    publisher.publish("brief", "port", {{"persistence", "proc"}});
    publisher.publish("lasting", "port", {{"persistence", "indef"}});
    publisher.publish("taken over", "port", {});
    CHECK(remove_name("taken over") == 1);
    mine.publish("taken over", "mine", {});
  }
  CHECK(files().size() == 2);
  CHECK(stranger.find("lasting", {}) == "port");
  CHECK(stranger.find("taken over", {}) == "mine");
  stranger.unpublish("lasting", "port", {});
  CHECK(remove_name("lasting") == 0);
}

TEST_CASE_FIXTURE(Names, "a scope limits who finds a name, and the narrowest wins") {
  NameStore child(JobId{4}, JobId{1});
  const Info global{{"ompi_global_scope", "true"}};
  mine.publish("ocean", "job", {{"range", "nspace"}});
  mine.publish("ocean", "family", {{"ompi_global_scope", "false"}});
  CHECK(stranger.find("ocean", {}) == std::nullopt);
  mine.publish("ocean", "user", global);
  CHECK(mine.find("ocean", {}) == "job");
  CHECK(child.find("ocean", {}) == "family");
  CHECK(stranger.find("ocean", {}) == "user");
  CHECK(mine.find("ocean", global) == "user");
  for (const std::string key : {"range", "ompi_global_scope", "persistence"}) {
    check_fails(Failure::info_value, key, [&] { mine.publish("sea", "port", {{key, "wide"}}); });
  }
}

TEST_CASE_FIXTURE(Names, "of many who publish one name at once, one succeeds") {
  for (int round = 0; round < 20; ++round) {
    std::atomic<int> winners = 0;
    std::array<NameStore, 4> stores{NameStore(JobId{5}), NameStore(JobId{6}), NameStore(JobId{7}), NameStore(JobId{8})};
    std::vector<std::jthread> threads;
    threads.reserve(stores.size());
    for (NameStore& store : stores) {
      threads.emplace_back([&] {
        try {
          store.find("ocean", {});
          store.publish("ocean", "port", {});
          ++winners;
        } catch (const Error&) {
        }
      });
    }
    threads.clear();
    CHECK(winners == 1);
  }
}

TEST_CASE_FIXTURE(Names, "a record that cannot be written is reported and leaves nothing, and the next try works") {
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const rlimit tiny{.rlim_cur = 10, .rlim_max = before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  std::string cause;
  ::setrlimit(RLIMIT_FSIZE, &tiny);
  try {
    mine.publish("ocean", "port", {});
  } catch (const Error& error) {
    cause = error.what();
  }
  ::setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  CHECK(cause.starts_with("cannot write a name record: File too large"));
  CHECK(files().empty());
  mine.publish("ocean", "port", {});
}

TEST_CASE_FIXTURE(Names, "a damaged record counts as none, and one of another version says so") {
  mine.publish("ocean", "port", {{"persistence", "indef"}});
  const fs::path file = files().at(0);
  std::ofstream(file) << "dpm-name\x02";
  check_fails(Failure::other, "format version 2", [&] { mine.find("ocean", {}); });
  std::ofstream(file) << "dpm-name\x01 cut";
  CHECK(mine.find("ocean", {}) == std::nullopt);
}
