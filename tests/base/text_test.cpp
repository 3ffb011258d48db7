#include <uroce/base/text.hpp>
#include <uroce/link/impairment.hpp>

#include "support/frames.hpp"

namespace uroce::test {
namespace {

using namespace std::chrono_literals;

void expect_refusals(const auto& parse, std::initializer_list<const char*> texts, const std::string& advice) {
  for (const char* text : texts) EXPECT_THAT([&] { parse(text); }, refuses(advice)) << text;
}

TEST(Text, SizesUsePowersOf1024) {
  for (const char* text : {"4096", "0x1000", "4k", "4K", " 4 KiB ", "4kb", "4096B"})
    EXPECT_EQ(parse_size(text), 4096U) << text;
  EXPECT_EQ(parse_size("1.5M"), 3U << 19);
  EXPECT_EQ(parse_size("2GiB"), 1ULL << 31);
  expect_refusals(parse_size, {"", "k", "-1", "-0", "1.5", "4x", "4ib", "nan", "inf", "1e30", "9007199254740993"},
                  "4KiB");
}

TEST(Text, SizesPrintWithoutRounding) {
  EXPECT_EQ(format_size(0), "0 B");
  EXPECT_EQ(format_size(1025), "1025 B");
  EXPECT_EQ(format_size(65536), "64 KiB");
  EXPECT_EQ(format_size(1ULL << 50), "1024 TiB");
}

TEST(Text, RatesUsePowersOf1000AndNeedAUnit) {
  for (const char* text : {"650Mbps", "650 Mb/s", "0.65G", "650mbit", "650MBit/s"})
    EXPECT_DOUBLE_EQ(parse_rate(text), 650e6) << text;
  expect_refusals(parse_rate, {"", "650", "0Gbps", "-1Gbps", "fast", "1e9Tbps"}, "a rate with a unit");
  expect_refusals(parse_rate, {"650MB/s", "650MBps", "650MB", "650MB/S"}, "B may mean bytes");
}

TEST(Text, TimesNeedAUnit) {
  EXPECT_EQ(parse_duration("250us"), 250us);
  EXPECT_EQ(parse_duration("250µs"), 250us);
  EXPECT_EQ(parse_duration("1.5 ms"), 1500us);
  EXPECT_EQ(parse_duration("2min"), 120s);
  EXPECT_EQ(parse_duration("0"), 0s);
  expect_refusals(parse_duration, {"", "5", "-1s", "5h", "1e18s"}, "a time with a unit");
}

TEST(Text, ProbabilitiesAreSharesOrPercentages) {
  EXPECT_DOUBLE_EQ(parse_probability("0.05"), 0.05);
  EXPECT_DOUBLE_EQ(parse_probability("5%"), 0.05);
  EXPECT_DOUBLE_EQ(parse_probability("1"), 1);
  expect_refusals(parse_probability, {"", "5", "101%", "-0.1", "nan", "0.1x"}, "from 0 to 1");
}

TEST(Text, IntegersAreDecimalOrHexadecimal) {
  EXPECT_EQ(parse_integer("010"), 10U);
  EXPECT_EQ(parse_integer("0XfF"), 255U);
  EXPECT_EQ(parse_integer("18446744073709551615"), UINT64_MAX);
  expect_refusals(parse_integer, {"", "0x", "-1", "1.0", "1k", "18446744073709551616"}, "a whole number");
}

TEST(Text, PrintableReplacesOnlyControlCharacters) {
  EXPECT_EQ(printable("a\x1b[2J\n\x7f"), "a?[2J??");
  EXPECT_EQ(printable("a\u009bb"), "a?b");
  EXPECT_EQ(printable("5 µs → ok"), "5 µs → ok");
}

TEST(Text, ImpairmentsAreNamedValues) {
  const auto all = Impairment::parse("loss=0.01, DUP=2%,reorder=0.03,corrupt=0.04,ce=1,delay=2ms,seed=7,");
  EXPECT_THAT(all, testing::FieldsAre(0.01, 0.02, 0.03, 0.04, 1, 2ms, 7));
  expect_refusals(Impairment::parse, {"loss", "loss=0,,seed=1"}, "NAME=VALUE");
  expect_refusals(Impairment::parse, {"los=0.1", "=1"}, "use loss, duplicate");
  expect_refusals(Impairment::parse, {"loss=5", "ce="}, "from 0 to 1");
  expect_refusals(Impairment::parse, {"delay=11s"}, "at most 10s");
}

TEST(Addresses, MacsTakeColonsOrHyphens) {
  EXPECT_EQ(MacAddress::parse("02-AB-00-00-00-01").to_string(), "02:ab:00:00:00:01");
  expect_refusals(MacAddress::parse, {"", "02:00:00:00:00", "02:00:00:00:00:0g", "02.00.00.00.00.01"}, "MAC address");
}

TEST(Addresses, AnIpv4AddressIsHeldAsItsGid) {
  const IpAddress address = IpAddress::parse("192.0.2.1");
  EXPECT_EQ(address, IpAddress::parse("::ffff:192.0.2.1"));
  EXPECT_EQ(copy_of(address.on_wire()), (Buffer{192, 0, 2, 1}));
  EXPECT_EQ(address.to_string(), "192.0.2.1");
  EXPECT_EQ(IpAddress::parse("2001:DB8:0::1").to_string(), "2001:db8::1");
  expect_refusals(IpAddress::parse, {"", "192.0.2", "192.0.2.256", "host", "192.0.2.1/24"}, "not an IP address");
}

TEST(Addresses, LinkLocalAndMulticastFollowFromOtherAddresses) {
  const IpAddress local = IpAddress::link_local(MacAddress::parse("00:11:22:33:44:55"));
  EXPECT_EQ(local.to_string(), "fe80::211:22ff:fe33:4455");
  EXPECT_TRUE(local.is_link_local());
  EXPECT_FALSE(local.is_multicast());
  EXPECT_TRUE(IpAddress::parse("239.129.2.3").is_multicast());
  EXPECT_EQ(IpAddress::parse("239.129.2.3").multicast_mac().to_string(), "01:00:5e:01:02:03");
  EXPECT_EQ(IpAddress::parse("ff02::1:ff00:2").multicast_mac().to_string(), "33:33:ff:00:00:02");
}

TEST(Addresses, ASubnetHoldsItsPrefixAndItsFamily) {
  const Subnet subnet = Subnet::parse("192.0.2.1/25");
  EXPECT_TRUE(subnet.contains(IpAddress::parse("192.0.2.127")));
  EXPECT_FALSE(subnet.contains(IpAddress::parse("192.0.2.128")));
  EXPECT_FALSE(Subnet::parse("192.0.2.1/0").contains(IpAddress::parse("2001:db8::1")));
  EXPECT_EQ(Subnet::parse("2001:db8::1").to_string(), "2001:db8::1/128");
  expect_refusals(Subnet::parse, {"192.0.2.1/33", "2001:db8::1/129", "192.0.2.1/256"}, "prefix length");
}

TEST(Paths, AZeroAddressOrMixedFamiliesAreRefusedWithBothAddresses) {
  for (const Path& good : every_path()) EXPECT_NO_THROW(good.validate());
  Path path = ipv4_path();
  path.destination = IpAddress::parse("2001:db8::2");
  EXPECT_THAT([&] { path.validate(); }, refuses("from 192.0.2.1 to 2001:db8::2: one is IPv4"));
  path.destination = IpAddress::parse("0.0.0.0");
  EXPECT_THAT([&] { path.validate(); }, refuses("from 192.0.2.1 to 0.0.0.0: an address is zero"));
}

TEST(Paths, ThePathMtuMustFitTheLink) {
  EXPECT_EQ(wire::largest_path_mtu(351), 0U);
  EXPECT_EQ(wire::largest_path_mtu(1500), 1024U);
  EXPECT_EQ(wire::largest_path_mtu(4191), 2048U);
  EXPECT_EQ(wire::largest_path_mtu(9000), 4096U);
  EXPECT_NO_THROW(wire::check_path_mtu(4096, 4192));
  EXPECT_THAT([] { wire::check_path_mtu(4096, 1500); }, refuses("needs a link MTU of 4192, but the link's is 1500"));
  EXPECT_THAT([] { wire::check_path_mtu(1500, 9000); }, refuses("1500 is not a path MTU"));
}

}  // namespace
}  // namespace uroce::test
