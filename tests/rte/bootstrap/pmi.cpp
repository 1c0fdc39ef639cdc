#include "support/errors.hpp"
#include "support/simulated_job.hpp"

using namespace libdpm;
using Words = std::vector<std::string>;

namespace {

struct PmiJob {
  PmiJob() {
    for (const int rank : {0, 1}) job.say(rank, "cmd=init pmi_version=1 pmi_subversion=1\n");
  }

  static std::string counted(std::string_view body) { return fmt::format("{:<6}{}", body.size(), body); }

  SimulatedJob job{rte::make_pmi_protocol, 2};
};

}  // namespace

TEST_CASE_FIXTURE(PmiJob, "PMI-1 tells a rank about its job") {
  CHECK(job.states == "jj");
  CHECK(job.say(1, "cmd=get_universe_size\ncmd=get_appnum\n") ==
        "cmd=universe_size rc=0 size=16\ncmd=appnum rc=0 appnum=0\n");
  CHECK(job.say(1, "cmd=get_my_kvsname\n") == "cmd=my_kvsname rc=0 kvsname=0000000000000abc\n");
  CHECK(job.say(1, "cmd=get kvsname=abc key=PMI_process_mapping\n") == "cmd=get_result rc=0 value=(vector,(0,1,2))\n");
}

TEST_CASE_FIXTURE(PmiJob, "a PMI-1 value keeps its spaces and equals signs, however the bytes are split") {
  std::string reply;
  for (const char byte : std::string("cmd=put kvsname=abc key=k value=a=b  c\n")) reply += job.say(0, {&byte, 1});
  CHECK(reply == "cmd=put_result rc=0\n");
  CHECK(job.say(1, "cmd=get kvsname=abc key=k\n") == "cmd=get_result rc=0 value=a=b  c\n");
  CHECK(job.say(1, "cmd=get kvsname=abc key=other\n") == "cmd=get_result rc=1 msg=no_such_key\n");
}

TEST_CASE_FIXTURE(PmiJob, "a barrier answers once all ranks have entered, in either version") {
  CHECK(job.say(0, "cmd=barrier_in\n").empty());
  CHECK(job.say(1, counted("cmd=kvs-fence;thrid=7;")) == counted("cmd=kvs-fence-response;thrid=7;rc=0;"));
  CHECK(job.hear(0) == "cmd=barrier_out rc=0\n");
}

TEST_CASE_FIXTURE(PmiJob, "a barrier that a finalized rank will never enter is an error") {
  job.say(0, "cmd=barrier_in\n");
  check_fails(Failure::other, "rank 1 has finalized", [&] { job.say(1, "cmd=finalize\n"); });
}

TEST_CASE_FIXTURE(PmiJob, "a rank that hangs up is lost unless it has finalized") {
  CHECK(job.say(0, "cmd=finalize\n") == "cmd=finalize_ack rc=0\n");
  job.hang_up(0);
  job.hang_up(1);
  CHECK(job.states == "lx");
}

TEST_CASE_FIXTURE(PmiJob, "PMI-1 publishes, looks up and unpublishes") {
  CHECK(job.say(0, "cmd=publish_name service=s port=p\n") == "cmd=publish_result rc=0\n");
  CHECK(job.say(1, "cmd=publish_name service=s port=q\n") == "cmd=publish_result rc=1 msg=it_is_taken\n");
  CHECK(job.say(1, "cmd=lookup_name service=s\n") == "cmd=lookup_result rc=0 port=p\n");
  CHECK(job.say(0, "cmd=unpublish_name service=s\n") == "cmd=unpublish_result rc=0\n");
  CHECK(job.say(1, "cmd=lookup_name service=s\n").starts_with("cmd=lookup_result rc=1"));
}

TEST_CASE_FIXTURE(PmiJob, "a PMI-1 spawn is answered after its last block") {
  CHECK(job.say(0,
                "mcmd=spawn\nnprocs=2\nexecname=a b\ntotspawns=2\nspawnssofar=1\narg1=x y\narg2=z\nargcnt=2\n"
                "preput_num=1\npreput_key_0=k\npreput_val_0=v\ninfo_num=1\ninfo_key_0=wdir\ninfo_val_0=/w\nendcmd\n")
            .empty());
  CHECK(job.say(0, "mcmd=spawn\nnprocs=1\nexecname=c\ntotspawns=2\nspawnssofar=2\nendcmd\n") ==
        "cmd=spawn_result rc=0\n");
  const rte::SpawnRequest& request = job.spawned.at(0);
  CHECK(request.values == Info{{"k", "v"}});
  CHECK(request.programs.at(0).command == "a b");
  CHECK(request.programs.at(0).arguments == Words{"x y", "z"});
  CHECK(request.programs.at(0).info == Info{{"wdir", "/w"}});
  CHECK(request.programs.at(1).max_processes == 1);
}

TEST_CASE_FIXTURE(PmiJob, "a PMI-2 spawn gives each program its own fields") {
  job.say(0, counted("cmd=spawn;ncmds=2;preputcount=1;ppkey0=k;ppval0=v;subcmd=a;maxprocs=3;argc=1;argv0=x;;y;"
                     "infokeycount=0;subcmd=b;maxprocs=1;argc=0;infokeycount=1;infokey0=wdir;infoval0=/w;"));
  const rte::SpawnRequest& request = job.spawned.at(0);
  CHECK(request.values == Info{{"k", "v"}});
  CHECK(request.programs.at(0).max_processes == 3);
  CHECK(request.programs.at(0).arguments == Words{"x;y"});
  CHECK(request.programs.at(1).info == Info{{"wdir", "/w"}});
}

TEST_CASE_FIXTURE(PmiJob, "a PMI-2 rank can wait for a node attribute") {
  CHECK(job.say(0, counted("cmd=info-getnodeattr;key=k;wait=FALSE;")).ends_with("found=FALSE;"));
  CHECK(job.say(0, counted("cmd=info-getnodeattr;key=k;wait=TRUE;")).empty());
  job.say(1, "    38cmd=info-putnodeattr;key=k;value=a;;b;");
  CHECK(job.hear(0) == counted("cmd=info-getnodeattr-response;rc=0;found=TRUE;value=a;;b;"));
}

TEST_CASE_FIXTURE(PmiJob, "an abort carries its code") {
  CHECK(job.say(1, "cmd=abort exitcode=9\n").empty());
  CHECK(job.abort == "rank 1, code 9: ");
}

TEST_CASE_FIXTURE(PmiJob, "a value over the limit is refused") {
  CHECK(job.say(0, "cmd=put kvsname=abc key=k value=" + std::string(1025, 'v') + "\n")
            .starts_with("cmd=put_result rc=1"));
}

TEST_CASE("a malformed PMI message is an error that names the rank") {
  for (const char* bytes : {"cmd=dance\n", "cmd=put key\n", "cmd=get\n", "cmd=\n", "GET / HTTP/1.1\r\n", "999999",
                            "5     cmd=x", "cmd=barrier_in\ncmd=barrier_in\n", "cmd=init pmi_version=3\n"}) {
    CAPTURE(bytes);
    check_fails(Failure::other, "rank 1 broke the PMI protocol", [&] { PmiJob().job.say(1, bytes); });
  }
}

TEST_CASE_FIXTURE(PmiJob, "a line without an end is cut off at the limit") {
  check_fails(Failure::other, "over 65536 bytes", [&] {
    for (int chunk = 0; chunk < 10; ++chunk) job.say(0, "cmd=" + std::string(10000, 'x'));
  });
}
