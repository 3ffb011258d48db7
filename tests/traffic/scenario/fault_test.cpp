#include "scenario_rig.hpp"

namespace uroce::test {
namespace {

const std::string two_qps = R"(
[[flow]]
name = "probe"
size = "16k"
qps = 2
count = 40
first_psn = 100
verify = true
)";

TEST(AimedFaults, HitTheChosenPacketOfTheChosenQpFromEitherEnd) {
  for (const std::string end : {"source", "destination"}) {
    const Json report =
        good_report_of(fmt::format("{}[[fault]]\naction = 'drop'\nqp = 2\npacket = 7\nat = '{}'", two_qps, end));
    const Json& fault = report["faults"][0];
    EXPECT_EQ(fault["made_by"], end == "source" ? "h0" : "h1");
    EXPECT_EQ(fault["psn"], 106);
    EXPECT_EQ(fault["asked_by"], "sequence NAK");
    EXPECT_EQ(fault["resent_packets"], report["retransmitted_packets"]);
    EXPECT_LT(fault["asked_after_us"], fault["resent_after_us"]);
    EXPECT_THAT(results::report_lines(report), testing::Contains(HasSubstr("sequence NAK after")));
    EXPECT_EQ(report["verified"], true);
  }
}

TEST(AimedFaults, OneThatNeverHappensSaysSoAndFailsAThresholdOnIt) {
  const Json report = report_of(
      two_qps + "[[fault]]\naction = 'mark'\npacket = 9999\n[[threshold]]\nmetric = 'faults.0.cnp_after_us'\nmax = 9");
  EXPECT_EQ(report["faults"][0]["applied"], false);
  EXPECT_EQ(report["ok"], false);
}

TEST(AimedFaults, AreRefusedWithTheirLine) {
  const auto is_refused = [](const std::string& fault, const std::string& words) {
    EXPECT_THAT(
        [&] { scenario_from("fabric.hosts = 3\n[[flow]]\nname = 'in'\nto = 'h0'\ncount = 1\n[[fault]]\n" + fault); },
        testing::ThrowsMessage<std::invalid_argument>(HasSubstr(words)));
  };
  is_refused("action = 'drop'\npacket = 1", "test.toml:6: \"flow\" in [[fault]]: 2 flows fit");
  is_refused("flow = 'inn'", "did you mean \"in\"");
  is_refused("from = 'h1'\naction = 'delay'\npacket = 1", "needs \"delay\"");
  is_refused("from = 'h1'\naction = 'drop'\npacket = 1\nqp = 2", "test.toml:10: \"qp\"");
}

}  // namespace
}  // namespace uroce::test
