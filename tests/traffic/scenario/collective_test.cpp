#include "scenario_rig.hpp"

namespace uroce::test {
namespace {

std::string collective_of(std::string_view operation, std::string_view algorithm, int ranks, int size,
                          std::string_view loss = "0") {
  return fmt::format(
      "fabric = {{hosts = {}, loss = {}}}\n[[collective]]\noperation = '{}'\nalgorithm = '{}'\nsize = {}\niterations = "
      "3",
      ranks, loss, operation, algorithm, size);
}

TEST(Collective, GivesRightResultsForUnevenSharesUnderLoss) {
  for (const auto& [algorithm, ranks] :
       {std::pair{"ring", 2}, {"ring", 5}, {"halving-doubling", 2}, {"halving-doubling", 8}})
    for (const std::string_view operation : flows::Collective::kind_names)
      for (const int size : {4 * ranks, 4 * 20'011}) {
        if (operation == "all-to-all" || (operation == "broadcast" && algorithm != std::string_view("ring"))) continue;
        SCOPED_TRACE(fmt::format("{} {} of {} bytes on {}", algorithm, operation, size, ranks));
        const Json group = good_report_of(collective_of(operation, algorithm, ranks, size, "0.02"))["groups"][0];
        EXPECT_EQ(group["verified"], true);
        EXPECT_EQ(group["iterations"], 3);
        EXPECT_EQ(group["bytes"], 3 * size * (ranks - 1) * (operation == "all-reduce" ? 2 : 1));
      }
}

TEST(Collective, TreesAndAllToAllsAreRightOnSeveralQpsOfEitherTransport) {
  for (const auto& [operation, algorithm, copies] :
       {std::tuple{"all-reduce", "tree", 2}, {"broadcast", "tree", 1}, {"all-to-all", "direct", 1}})
    for (const int ranks : {2, 7})
      for (const std::string_view more : {"", "qps = 3", "transport = 'mrc'"}) {
        SCOPED_TRACE(fmt::format("{} {} on {}, {}", algorithm, operation, ranks, more));
        const int size = 4 * 14 * 5003;
        const Json group = good_report_of(
            fmt::format("{}\n{}", collective_of(operation, algorithm, ranks, size, "0.02"), more))["groups"][0];
        EXPECT_EQ(group["verified"], true);
        EXPECT_EQ(group["bytes"], 3 * size * (ranks - 1) * copies);
      }
}

TEST(Collective, WaitsForThoseThatItComesAfterAndForItsComputing) {
  const Json run = good_report_of(R"(fabric.hosts = 4
collective = [{name = "first", operation = "all-reduce", iterations = 2, compute = "300us"},
              {name = "second", operation = "all-to-all", iterations = 1, compute = "1ms", after = "first"}])");
  const double sum =
      2 * (300 + number(run["groups"][0]["iteration_us"])) + 1000 + number(run["groups"][1]["iteration_us"]);
  EXPECT_NEAR(number(run["elapsed_us"]), sum, 20);
  EXPECT_NEAR(number(run["groups"][1]["finished_us"]), sum, 20);
}

TEST(Collective, RanksAndStrideMakeSeveralCommunicators) {
  const Json run = good_report_of(
      "fabric.hosts = 8\ncollective = [{operation = 'broadcast', iterations = 1, ranks = 2, stride = 2}]");
  std::vector<std::string> pairs;
  for (const Json& flow : run["flows"])
    pairs.push_back(flow["source"].get<std::string>() + flow["destination"].get<std::string>());
  EXPECT_THAT(pairs, ElementsAre("h0h2", "h1h3", "h4h6", "h5h7"));
}

TEST(Collective, FindsOneWrongByte) {
  for (const std::string_view operation : flows::Collective::kind_names) {
    const Json run =
        report_of(collective_of(operation, operation == "all-to-all" ? "direct" : "ring", 4, 65536), corrupting(1, 20));
    EXPECT_EQ(run["verified"], false) << operation;
    EXPECT_THAT(run["error"].dump(), testing::ContainsRegex("wrong result at rank [0-3], iteration [01], element"))
        << operation;
  }
}

TEST(Collective, ReportsBandwidthAsNcclTestsDoes) {
  for (const auto& [operation, factor] :
       {std::pair{"all-reduce", 1.5}, {"all-gather", 0.75}, {"reduce-scatter", 0.75}, {"broadcast", 1.0}}) {
    const Json group = good_report_of(collective_of(operation, "ring", 4, 2 << 20))["groups"][0];
    const double algorithm = group["algorithm_gbytes_per_second"];
    EXPECT_NEAR(algorithm, (2 << 20) / number(group["iteration_us"]) / 1e3, 1e-3);
    EXPECT_NEAR(number(group["bus_gbytes_per_second"]), algorithm * factor, 1e-3);
    // Bus bandwidth is defined so that it nears the link's, whatever the operation.
    EXPECT_THAT(algorithm * factor, testing::AllOf(testing::Gt(10), testing::Lt(12.5))) << operation;
  }
}

}  // namespace
}  // namespace uroce::test
