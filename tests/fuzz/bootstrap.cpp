// Drives the PMI, MVAPICH and GMPI protocols. The first byte picks the protocol and the job's size. Then come records
// of a link, a length and that many bytes, where a length of zero closes the link.

#include "../support/simulated_job.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace libdpm::rte;
  if (size == 0) return 0;
  constexpr decltype(&make_pmi_protocol) makers[]{make_pmi_protocol, make_mvapich_protocol, make_gmpi_protocol};
  SimulatedJob job(makers[data[0] % 3], 1 + data[0] / 3 % 3);
  const bool one_link_each = job.protocol->ranks_inherit_sockets();
  std::set<int> closed;
  try {
    for (std::string_view rest(reinterpret_cast<const char*>(data) + 1, size - 1); rest.size() >= 2;) {
      const int link = std::uint8_t(rest[0]) % (one_link_each ? job.model.size() : 8);
      const std::string_view bytes = rest.substr(2, std::uint8_t(rest[1]));
      rest.remove_prefix(2 + bytes.size());
      if (closed.contains(link)) continue;
      job.say(link, bytes);
      if (!bytes.empty()) continue;
      job.hang_up(link);
      closed.insert(link);
    }
  } catch (const libdpm::Error&) {
    // The job would end here.
  }
  return 0;
}
