#include "rte/hosts/hosts.hpp"

#include "rte/job/soft.hpp"
#include "support/errors.hpp"
#include "support/hosts.hpp"

using namespace libdpm;
using namespace libdpm::rte;
using namespace std::string_literals;

TEST_CASE("a host file means the same however it was saved") {
  for (const std::string text : {
           "a slots=2\nb slots=4\nc\n",
           "a:2\nb:4\nc",
           "a slots=2\r\nb slots=4\r\nc\r\n",
           "a slots=2\rb slots=4\rc\r",
           "\uFEFFa\tslots=2\nb \t SLOTS = 4\n  c  \n\n\n",
           "# my cluster\n\na : 2  # the fast one\nb:4 ifhn=eth0 binding=user:0,1\n#d\nc#last\n",
           "a cpu=2\nd\nb count=4\nc\n^d\n",
       }) {
    CAPTURE(text);
    CHECK(shown(parse_host_file(text)) == "a:2 b:4 c");
  }
  CHECK(shown(parse_host_file("a slots=2 max_slots=4\nb max-slots=3\nhead slots=0")) == "a:2/4 b:3/3 head:0");
}

TEST_CASE("a host file that could mean two things is refused, with the line") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a\nb 4\n", "line 2: \"4\" follows the host"},
      {"a,b\n", "line 1: \"a,b\" is not a host name"},
      {"\r\n\r\na slot=2", "line 3: \"slot\" is none of"},
      {"a:2 slots=3", "given twice"},
      {"a slots=-1", "not a number of slots"},
      {"a slots=2.5", "not a number of slots"},
      {"a slots=4 max_slots=2", "less than"},
      {"-oProxyCommand", "not a host name"},
      {"a;b", "not a host name"},
      {"-lroot@a", "not a user's name"},
      {"a user=x;y", "not a user's name"},
      {"a port=0", "not a port"},
      {"a port=65536", "not a port"},
      {"[a]:2", "not a host name"},
      {"+x1", "neither +nNUMBER nor +e"},
      {"^", "not a host name"},
      {"\xFF\xFEz\0\n\0"s, "UTF-8"},
  };
  for (const auto& entry : cases) check_fails(Failure::spawn, entry.second, [&] { parse_host_file(entry.first); });
}

TEST_CASE("entries for one host add up, whatever their spelling") {
  CHECK(shown(merge_hosts(parse_host_list(" a:2, b ,A:3,"))) == "a:5 b");
  CHECK(merge_hosts(parse_host_list("localhost,127.0.0.1," + this_host_name())).at(0).slots == 3);
  CHECK_FALSE(is_this_host("elsewhere.invalid"));
}

TEST_CASE("a host may have a user, a port and an IPv6 address") {
  CHECK(shown(parse_host_file("me@a slots=2 port=2222\nb:4 user=you\nme@corp.example@c\nd User-Name=x")) ==
        "me@a:2 port=2222 you@b:4 me@corp.example@c x@d");
  CHECK(shown(parse_host_file("fd00::1\nfd00:: slots=2\n[fd00::3]:4\nme@[fd00::4] : 5\n::ffff:10.0.0.1")) ==
        "fd00::1 fd00:::2 fd00::3:4 me@fd00::4:5 ::ffff:10.0.0.1");
  CHECK(shown(merge_hosts(parse_host_list("[FD00:0::1]:2,me@fd00::1"))) == "me@FD00:0::1:3");
  CHECK(is_this_host("0::1"));
}

TEST_CASE("+n and +e stand for hosts by their place") {
  const auto resolved = [](std::string_view list) {
    return shown(resolve_relative_hosts(parse_host_list(list), parse_host_list("a,b,c,d"), parse_host_list("b,c,d")));
  };
  CHECK(resolved("+n0,+N3:2") == "a d:2");
  CHECK(resolved("+e") == "b c d");
  CHECK(resolved("+e:1,+n1,+e:1") == "c b d");
  check_fails(Failure::spawn, "only 4 hosts", [&] { resolved("+n4"); });
  check_fails(Failure::spawn, "asks for 3 empty hosts, and there are 2", [&] { resolved("c,+e:3"); });
}

TEST_CASE("soft allows what the standard's triplets say") {
  const auto largest = [](std::string_view text, int most) { return largest_allowed(parse_soft(text), most); };
  CHECK(largest("2:10:2,7", 9) == 8);
  CHECK(largest("2:10:2,7", 7) == 7);
  CHECK(largest("2:10:2,7", 1) == std::nullopt);
  CHECK(largest("10:2:-3", 9) == 7);
  CHECK(largest("10:2:-3", 3) == std::nullopt);
  CHECK(largest("-5:9:3", 6) == 4);
  CHECK(largest(" 0 : 4 ", 0) == 0);
  CHECK(largest("-2147483648:2147483647:2147483647", 2147483647) == 2147483646);
  for (const char* bad : {"", "a", "1:", "1:2:3:4", "1:4:0", "4:1", "1:4:-1", "-3", "1,,2"}) {
    check_fails(Failure::spawn, "", [&] { parse_soft(bad); });
  }
}
