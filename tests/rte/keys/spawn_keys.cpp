#include "rte/keys/spawn_keys.hpp"

#include "rte/base/text_file.hpp"
#include "rte/keys/key_table.hpp"
#include "support/errors.hpp"
#include "support/scratch.hpp"

using namespace libdpm;
using namespace libdpm::rte;

namespace {

using Words = std::vector<std::string>;

JobSpec job_with(const Info& info, const std::string& command = "true") {
  return describe_job(std::vector<ProgramRequest>{{command, {"x"}, 2, info}});
}

ProgramSpec program_with(const Info& info, const std::string& command = "true") {
  return job_with(info, command).programs.at(0);
}

}  // namespace

TEST_CASE("a command is sought in path, wdir, the caller's folder and PATH, in that order") {
  const ScratchFolder folder;
  const Info info{{"path", "none:first"}, {"wdir", "work"}, {"env", "PATH=" + folder / "last"}};
  const Words places{"first/tool", "work/tool", "tool", "last/tool"};
  for (const std::string& place : places) folder.write(place, "", 0755);
  for (const std::string& place : places) {
    CHECK(program_with(info, "tool").executable == folder / place);
    std::filesystem::remove(folder / place);
  }
  check_fails(Failure::spawn, "cannot run \"tool\": No such file", [&] { program_with(info, "tool"); });
}

TEST_CASE("argv[0] is the command, unless that leads nowhere from the child's folder") {
  const ScratchFolder folder;
  folder.write("bin/tool", "", 0755);
  CHECK(program_with({}, "bin/tool").arguments == Words{"bin/tool", "x"});
  CHECK(program_with({{"wdir", "/"}}, "./bin/tool").arguments == Words{folder / "bin/tool", "x"});
}

TEST_CASE("a program or folder that cannot be used is named") {
  const ScratchFolder folder;
  folder.write("data", "");
  check_fails(Failure::spawn, "\"./data\": Permission denied", [] { job_with({}, "./data"); });
  check_fails(Failure::spawn, "Is a directory", [] { job_with({}, "/"); });
  check_fails(Failure::spawn, "empty", [] { job_with({}, ""); });
  check_fails(Failure::spawn, "(wdir): Not a directory", [] { job_with({{"wdir", "data"}}); });
  CHECK(program_with({{"host", "far"}, {"wdir", "/only/there"}}, "theirs").executable.empty());
}

TEST_CASE("a bad value names its key, as it was spelled") {
  const Info bad{{"soft", "3:9"},
                 {"host", "a b"},
                 {"hosts", ""},
                 {"PMIX_HOSTFILE", "/none"},
                 {"add-host", "-x"},
                 {"add-hostfile", "/"},
                 {"file", "/none"},
                 {"env", "=1"},
                 {"ompi_param", "bare"},
                 {"map_by", "core:fast"},
                 {"pmix.rankby", "shelf"},
                 {"bind_to", "core:"},
                 {"ppr", "2"},
                 {"npernode", "0"},
                 {"pernode", "perhaps"},
                 {"mapper", "ppr"},
                 {"personality", "lam"},
                 {"ompi_stdin_target", "2"},
                 {"timeout", "-1"},
                 {"dpm_protocol", "pmi3"},
                 {"mpi_initial_errhandler", "ignore"},
                 {"dpm_output", "/proc/x"},
                 {"ompi_prefix", "/a:/b"},
                 {"ompi_preload_files", "/none"}};
  for (const auto& entry : bad) check_fails(Failure::spawn, "info key " + entry.first, [&] { job_with({entry}); });
}

TEST_CASE("an unknown key is ignored, and every spelling of a known one is found") {
  CHECK(job_with({{"colour", "red"}, {"", "?"}}) == job_with({}));
  for (const SpawnKey& key : spawn_keys()) {
    CHECK(find_spawn_key(key.name) == &key);
    for (const std::string_view alias : key.aliases) CHECK((alias.empty() || find_spawn_key(alias) == &key));
  }
}

TEST_CASE("keys that conflict are both named") {
  const auto refuses = [](const Info& info, std::string_view words) {
    check_fails(Failure::spawn, words, [&] { job_with(info); });
  };
  refuses({{"host", "a"}, {"hosts", "b"}}, "host and hosts conflict");
  refuses({{"host", "a"}, {"PMIX_HOST", "b"}}, "PMIX_HOST and host conflict");
  refuses({{"map_by", "core"}, {"npernode", "2"}}, "map_by and npernode conflict");
  refuses({{"map_by", "slot:PE=2"}, {"bind_to", "none"}}, "map_by and bind_to conflict");
  CHECK(job_with({{"host", "a"}, {"PMIX_HOST", "a"}}) == job_with({{"host", "a"}}));
}

TEST_CASE("a key for the whole job may come with any program, but not with two values") {
  std::vector<ProgramRequest> programs{{"true", {}, 1, {{"env", "A=1"}}}, {"true", {}, 1, {{"timeout", "2.5"}}}};
  const JobSpec job = describe_job(programs);
  CHECK(job.timeout_seconds == 2.5);
  CHECK(job.programs.at(1).environment.empty());
  programs[0].info["timeout"] = "3";
  check_fails(Failure::spawn, "timeout is both \"3\" and \"2.5\"", [&] { describe_job(programs); });
}

TEST_CASE("variables keep their text") {
  CHECK(program_with({{"env", "A=b = $c \r\n\nHOME\nEMPTY="}, {"ompi_param", "btl=self\nOMPI_MCA_pml=ob1"}})
            .environment == Words{"A=b = $c ", "EMPTY=", "OMPI_MCA_btl=self", "OMPI_MCA_pml=ob1"});
}

TEST_CASE("a file of keys means what the keys mean") {
  const ScratchFolder folder;
  folder.write("keys", "# workers\r\nWDIR = /\r\n\r\nenv=A=1\r\nenv=B=#2\r\ncolour=red\r\n");
  CHECK(job_with({{"file", "keys"}}) == job_with({{"wdir", "/"}, {"env", "A=1\nB=#2"}}));
  check_fails(Failure::spawn, "wdir is both", [] { job_with({{"file", "keys"}, {"wdir", "/usr"}}); });
  folder.write("keys", "wdir = \"/\"  # quoted\nenv=A=1\t# bare\nenv='B= #2'\n");
  CHECK(job_with({{"file", "keys"}}) == job_with({{"wdir", "/"}, {"env", "A=1\nB= #2"}}));
  for (const char* text : {"\nwdir /", "\nwdir=\"/", "\nwdir='/'usr", "\nfile=keys", "soft=1\nsoft=2"}) {
    folder.write("keys", text);
    check_fails(Failure::spawn, "file: line 2", [] { job_with({{"file", "keys"}}); });
  }
}

TEST_CASE("host picks from a hostfile") {
  const ScratchFolder folder;
  folder.write("hosts", "a slots=2\nb slots=3\n");
  CHECK(program_with({{"hostfile", "hosts"}, {"host", "b"}}).hosts == parse_host_list("b:3"));
  check_fails(Failure::spawn, "c is not in the hostfile", [] { job_with({{"hostfile", "hosts"}, {"host", "c"}}); });
}

TEST_CASE("requests past the limits are refused") {
  const auto refuses = [](ProgramRequest request, std::string_view words) {
    check_fails(Failure::spawn, words, [&] { describe_job({&request, 1}); });
  };
  refuses({"true", {}, job_size_limit + 1, {}}, "processes");
  refuses({"true", {}, -1, {}}, "processes");
  refuses({"true", Words(7, std::string(1 << 20, 'x')), 1, {}}, "limit of 6 MiB");

  const ScratchFolder folder;
  std::filesystem::resize_file(folder.write("hosts", ""), text_file_limit + 1);
  refuses({"true", {}, 1, {{"hostfile", "hosts"}}}, "limit of 16 MiB");
}

TEST_CASE("the manual's tables are the table of keys") {
  const std::string manual = read_text_file(DPM_SOURCE_DIR "/docs/spawn-keys.md");
  INFO("docs/spawn-keys.md must contain:\n", spawn_keys_manual());
  CHECK(manual.find(spawn_keys_manual()) != std::string::npos);
}
