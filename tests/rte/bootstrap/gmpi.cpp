#include "support/errors.hpp"
#include "support/simulated_job.hpp"

using namespace libdpm;

namespace {

struct GmpiJob {
  SimulatedJob job{rte::make_gmpi_protocol, 3};
  const std::string magic = job.protocol->variables(0, 1).at("MXMPI_MAGIC");
};

}  // namespace

TEST_CASE_FIXTURE(GmpiJob, "each GMPI rank is called back with all addresses and its neighbours") {
  job.say(0, "<<<" + magic + ":2:7:8:4294967295:0:99::5002>");
  job.say(0, ">>");
  job.say(1, "<<<" + magic + ":0:1:2:3:0:97::5000>>>");
  CHECK(job.called_back.empty());
  job.say(2, "<<<" + magic + ":1:4:5:6:1:98::5001>>>");
  CHECK(job.called_back[5000] == "[[[<1:2:3:0><4:5:6:1><7:8:4294967295:0>|||<0><2>]]]");
  CHECK(job.called_back[5001].ends_with("|||<1>]]]"));
  CHECK(job.states == "lll");
}

TEST_CASE_FIXTURE(GmpiJob, "GMPI ignores a wrong magic number, a rank out of range and a duplicate") {
  job.say(0, "<<<1:1:1:2:3:0:9::5>>><<<" + magic + ":3:1:2:3:0:9::5>>><<<ABORT_1_ABORT>>>");
  for (const int link : {1, 2, 3}) job.say(link, "<<<" + magic + ":0:1:2:3:0:9::5>>>");
  CHECK(job.states == "j--");
  CHECK(job.abort.empty());
}

TEST_CASE_FIXTURE(GmpiJob, "a malformed GMPI report is an error that names the rank") {
  check_fails(Failure::other, "rank 1 broke", [&] { job.say(0, "<<<" + magic + ":1:x>>>"); });
}

TEST_CASE_FIXTURE(GmpiJob, "a GMPI abort ends the job") {
  job.say(0, "<<<ABORT_" + magic + "_ABORT>>>");
  CHECK(job.abort == "rank -1, code 1: ");
}
