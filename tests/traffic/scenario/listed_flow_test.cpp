#include <filesystem>
#include <fstream>

#include "scenario_rig.hpp"

namespace uroce::test {
namespace {

class ListedFlows : public testing::Test {
 protected:
  ListedFlows() { std::filesystem::create_directories(folder_); }
  ~ListedFlows() override { std::filesystem::remove_all(folder_); }

  std::string saved(const std::string& name, std::string_view text) const {
    std::ofstream(folder_ / name, std::ios::binary) << text;
    return folder_ / name;
  }
  Json report_for(std::string_view messages) const {
    return good_report_of(fmt::format("fabric.hosts = 4\nflow = [{{file = '{}'}}]", saved("flows.txt", messages)));
  }
  std::string refusal_for(std::string_view messages) const {
    try {
      report_for(messages);
    } catch (const std::invalid_argument& error) {
      return error.what();
    }
    return "accepted";
  }

 private:
  std::filesystem::path folder_ = testing::TempDir() + fmt::format("uroce-listed-{}", getpid());
};

TEST_F(ListedFlows, ALoadIsAShareOfEachSourcesLink) {
  const Json run = good_report_of(R"(fabric = {hosts = 6, rate = "10Gbps", link = [{name = "h0-s0", rate = "20Gbps"}]}
flow = [{pattern = "random", load = "30%", size = "4k", duration = "10ms"}])");
  EXPECT_NEAR(number(run["flows"][0]["bytes"]) * 8 / 10e-3, 6e9, 0.4e9);
  EXPECT_NEAR(number(run["bytes"]) * 8 / 10e-3, 21e9, 0.8e9);
}

TEST_F(ListedFlows, AMessageAloneHasASlowdownOfOne) {
  for (const std::string_view size : {"1", "5000", "1000000"})
    EXPECT_NEAR(number(report_for(fmt::format("1\n0 1 3 100 {} 2.0", size))["slowdown"]["p50"]), 1, 0.03) << size;
}

TEST_F(ListedFlows, AShortMessageDoesNotWaitForALongOne) {
  const Json run = report_for("2\n0 1 3 100 10000000 2.0\n0 1 3 100 100 2.0001");
  EXPECT_EQ(run["slowdown_by_size"][0]["up_to_bytes"], 100);
  EXPECT_LT(number(run["latency_us"]["min"]), 20);
}

TEST_F(ListedFlows, HpccsAndHtsimsFilesSayTheSame) {
  const Json clean = report_for("2\n0 3 3 100 50000 2.0\n2 3 3 100 70000 2.000002\n");
  EXPECT_EQ(clean["bytes"], 120'000);
  for (const std::string_view text :
       {"\xEF\xBB\xBF"
        "2\r\n0 3 3 100 50000 2.0\r\n2\t3 3 100 70000 2.000002\r\n\r\nFirst line is the number of flows\r\n",
        "Nodes 4\nConnections 2\n0->3 id 1 start 0 size 50000\n2->3 id 2 start 2 size 70000"})
    EXPECT_EQ(report_for(text)["flows"], clean["flows"]) << text;
  EXPECT_THAT(report_for("1\n0 3 3 100 50000 2.0\n2 3 3 100 70000 2.1\n")["remarks"].dump(), HasSubstr("more rows"));
}

TEST_F(ListedFlows, WhatCannotBeReadIsNamedWithItsLine) {
  EXPECT_THAT(refusal_for("2\n0 1 3 100 5 2.0\n0 1 3 100 5\n"), testing::ContainsRegex("flows.txt:3: .*six values"));
  EXPECT_THAT(refusal_for("3\n0 1 3 100 5 2.0\n"), HasSubstr("announces 3 flows, and there are 1"));
  EXPECT_THAT(refusal_for("1\n0 9 3 100 5 2.0\n"), HasSubstr("names host 9"));
  EXPECT_THAT(refusal_for("Nodes 4\nConnections 1\n0->1 start 5000000 size 9"), HasSubstr("time_unit"));
  EXPECT_THAT(refusal_for("Nodes 4\nConnections 1\n0->1 trigger 1 size 9"), HasSubstr("triggers are not read"));
  EXPECT_THAT(refusal_for("Nodes 4\nConnections 1\n0->1 prio 1 size 9"), HasSubstr("\"prio\" is not read"));
}

TEST_F(ListedFlows, HpccsTopologyKeepsItsIdsRatesAndDelays) {
  const std::string topology = saved("topology.txt", "3 1 2\n0\n0 1 100Gbps 0.001ms 0\n0 2 25Gbps 9000ns 0\n");
  const Json run = good_report_of(fmt::format("fabric.file = '{}'\nflow = [{{file = '{}'}}]", topology,
                                              saved("flows.txt", "1\n1 2 3 100 100000 2")));
  EXPECT_EQ(run["flows"][0]["source"], "h1");
  EXPECT_NEAR(number(run["latency_us"]["p50"]), 2 * 10.35 + 32.7, 1);
}

TEST(Payloads, ChangeNoResult) {
  const std::string text = R"(
fabric = {topology = "leaf-spine", hosts = 6, loss = "0.5%"}
flow = [{pattern = "random", load = "40%", size = "1..300k", count = 15, transport = "mrc"},
        {to = "h0", operation = "write, read, send, atomic", count = 40, recovery = "selective"},
        {pattern = "permutation", size = "1..100k", count = 20, congestion = "hpcc", ack_timeout = 8}]
collective = [{operation = "all-reduce", size = "300k", iterations = 2, verify = false}])";
  ASSERT_FALSE(runners::SimulatedRun::reads_payloads(scenario_from(text).runs[0]));
  std::size_t checked = 0;
  const Json with = good_report_of(text, watching(1, [&](const wire::Packet& packet, Time) {
                                     checked += packet.icrc == packet.expected_icrc() ? packet.payload.size() : 0;
                                   }));
  EXPECT_GT(checked, 2'000'000);
  const Json without = good_report_of(text);
  for (const char* key : {"elapsed_us", "flows", "groups", "links", "series", "slowdown_by_size"})
    EXPECT_EQ(with[key], without[key]) << key;
}

}  // namespace
}  // namespace uroce::test
