#include <set>

#include <uroce/scenario/size_file.hpp>

#include "scenario_rig.hpp"

namespace uroce::test {
namespace {

TEST(SizeFile, ReadsTheSameHoweverItWasSaved) {
  for (const std::string_view text : {
           "64,0.25\n1000,0.5\n2048000,1\n",
           "64 0.25\n  1000   0.5\n2048000 1",
           "\xEF\xBB\xBFsize,share\r\n64,0.25\r\n1000,0.5\r\n2048000,1.0\r\n\r\n",
           "Sizes of 2024;;\n;;\nbytes;share (%);\n64;25;\n1000;50;\n2048000;100;\n",
           "64;0,25\n1.000;0,5\n2.048.000;1\n",
           "\"64\",\"0.25\"\n\"1,000\",\"0.5\"\n\"2,048,000\",\"1\"\n",
           "64\t25%\r1e3\t50 %\r2000k\t100%\r",
           "cdf,bytes\n0.25,64\n0.5,1000\n1,2048000\n",
           "name,size,packets,probability,cdf\na,64,7,0.25,0.25\nb,1000,7,0.25,0.5\nc,2048000,14,0.5,1\n",
           "# up to 2000 KB\n# cdf size\n0.25 64\n0.5 999.7\n1 2.048e+06\n",
           "64 1 0.25\n1000 1 0.5\n2048000 1 1\n",  // too large for ns-2's packets
           "3\n64 0.25\n1000 0.5\n2048000 1\n",
           "# measured\n64.000, 0.250 # small\n1000.000, 0.500\n2 048 000, 1.000\n",
       }) {
    using Point = flows::Sizes::Point;
    EXPECT_THAT(scenario::parse_size_file(text, "s.csv").points(),
                ElementsAre(Point{64, 0.25}, Point{1000, 0.5}, Point{2048000, 1}))
        << text;
  }
}

TEST(SizeFile, SaysWhatIsWrongOrAmbiguous) {
  using namespace std::string_view_literals;
  for (const auto& [text, words] : {
           std::pair{"64;50\n1.000;100\n"sv, R"(s.csv:2: in the size "1.000", "." may mark thousands or decimals)"},
           {"64,0,5\n128,1\n", "s.csv:1: `64,0,5` has 3 values"},
           {"64,0.5\n128,0.3\n256,0.2\n", "s.csv:3: the last share is 0.2; shares are cumulative"},
           {"64,0.5\n128,0.3\n256,1\n", "s.csv:2: this share is below the one before"},
           {"128,0.5\n64,1\n", "s.csv:2: this size is below the one before"},
           {"64,0.5\n128,100%\n", "s.csv:1: some shares have a % sign and some do not"},
           {"size (KB),share\n64,1\n", R"(s.csv:1: the header says "kb")"},
           {"0.5,64\n1,100\n", R"(s.csv:1: "0.5" is not a whole number of bytes)"},
           {"64,0.5\nmany,1\n", "s.csv:2: \"many\""},
           {"id,x,y\na,64,1\n", "s.csv:2: `a,64,1` has 3 values"},
           {"flow size in pkts cdf\n64 1\n", R"(s.csv:1: the header says "pkts")"},
           {"# sizes are in MB\n\nsize,cdf\n64,1\n", R"(s.csv:1: the header says "mb")"},
           {"cdf,sizeKB\n1,64\n", R"(add size_unit = "1k")"},
           {"2 1 0.5\n900 1 1\n", "s.csv:1: three columns are ns-2's form, which does not name its unit"},
           {"133 0.6\n667 0.7\n900 1\n", "the web search workload in packets; add size_unit = 1460"},
           {"999\n100 0.5\n300 1\n",
            "s.csv:1: a number alone on the first line is the mean, but the rows' mean is 200"},
           {"size,share\n", "it has no rows"},
           {"6\0004\0"sv, "s.csv:1: this is not UTF-8"},
       })
    EXPECT_THAT([text = text] { scenario::parse_size_file(text, "s.csv"); },
                testing::ThrowsMessage<std::invalid_argument>(HasSubstr(words)));
}

TEST(SizeFile, WithItsMeanFirstHasOnlyTheListedSizes) {
  const flows::Sizes sizes =
      scenario::parse_size_file("5882.00\n48 0.25\n200 0.45\n700 0.6\n2500 0.75\n9000 0.9\n40000 1\n", "s.txt");
  EXPECT_NEAR(sizes.mean(), 5882, 1e-6);
  std::set<std::uint32_t> drawn;
  for (int i = 1; i <= 1000; ++i) drawn.insert(sizes.at(i / 1000.0));
  EXPECT_THAT(drawn, ElementsAre(48, 200, 700, 2500, 9000, 40000));
  EXPECT_NEAR(scenario::parse_size_file("200\n100 0.5\n200 0.49\n300 1\n", "s.txt").mean(), 200, 1e-6);
  // Unless the mean is that of the sizes between them.
  EXPECT_NEAR(scenario::parse_size_file("150\n100 0.5\n300 1\n", "s.txt").mean(), 150, 1);
}

TEST(SizeFile, TakesTheUnitThatItsRefusalAsksFor) {
  for (const std::string_view text :
       {"2 1 0.5\n2 1 0.5\n4.5 1 0.5\n4.5 1 1\n", "packets,cdf\n2,0\n4.5,1\n", "3.25\n2 0.5\n4.5 1\n"})
    EXPECT_NEAR(scenario::parse_size_file(text, "s.txt", 1460).mean(), 3.25 * 1460, 1) << text;
}

TEST(Sizes, FollowTheirDistribution) {
  const flows::Sizes sizes({{10, 0.5}, {100, 0.5}, {102, 0.75}, {102, 1}});
  std::map<std::uint32_t, int> drawn;
  for (int i = 0; i < 80; ++i) ++drawn[sizes.at((i + 0.5) / 80)];
  EXPECT_THAT(drawn, ElementsAre(std::pair(10, 40), std::pair(101, 10), std::pair(102, 30)));
  EXPECT_DOUBLE_EQ(sizes.mean(), (10 * 40 + 101 * 10 + 102 * 30) / 80.0);
  EXPECT_DOUBLE_EQ(flows::Sizes::between(1, 4).mean(), 2.5);
}

}  // namespace
}  // namespace uroce::test
