#include <gmock/gmock.h>

#include <stdexcept>

#include <uroce/host/link_spec.hpp>

namespace uroce {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

TEST(LinkSpec, DefaultsToTheDefaultMemif) {
  EXPECT_EQ(LinkSpec{}.to_string(), "memif:default");
  EXPECT_EQ(LinkSpec::parse("memif").to_string(), "memif:default");
}

TEST(LinkSpec, IgnoresLetterCaseInTheKindOnly) {
  const LinkSpec spec = LinkSpec::parse("IFace:Veth0.100");
  EXPECT_EQ(spec.kind, LinkSpec::Kind::iface);
  EXPECT_EQ(spec.name, "Veth0.100");
}

TEST(LinkSpec, TakesUdpWithOrWithoutAnInterface) {
  EXPECT_EQ(LinkSpec::parse(" UDP ").to_string(), "udp");
  EXPECT_EQ(LinkSpec::parse("udp:eth1").name, "eth1");
}

TEST(LinkSpec, KeepsColonsInDeviceArguments) {
  const LinkSpec spec = LinkSpec::parse("vdev:net_tap0,mac=02:00:00:00:00:01");
  EXPECT_EQ(spec.kind, LinkSpec::Kind::vdev);
  EXPECT_EQ(spec.name, "net_tap0,mac=02:00:00:00:00:01");
}

TEST(LinkSpec, ListsTheKindsWhenItKnowsNone) {
  for (const char* text : {"", "eth0", ":name", "memifs:a"})
    EXPECT_THAT([&] { LinkSpec::parse(text); },
                ThrowsMessage<std::invalid_argument>(AllOf(HasSubstr("memif"), HasSubstr("iface"), HasSubstr("vdev"))));
}

TEST(LinkSpec, RefusesNamesThatAreMissingOrWouldEscape) {
  for (const char* text : {"memif:", "memif:../up", "memif:a/b", "memif:.hidden", "memif:a,role=server", "memif:a b",
                           "iface", "iface:", "iface:a,qpairs=2", "iface:sixteen-letters-", "vdev", "vdev:"})
    EXPECT_THROW(LinkSpec::parse(text), std::invalid_argument) << text;
  EXPECT_THROW(LinkSpec::parse("memif:" + std::string(49, 'n')), std::invalid_argument);
}

TEST(LinkSpec, EchoesNoControlCharacter) {
  for (const char* text : {"\x1b[2J", "iface:a\x1b", "vdev:a\x1b"})
    EXPECT_THAT([&] { LinkSpec::parse(text); }, ThrowsMessage<std::invalid_argument>(Not(HasSubstr("\x1b"))));
}

}  // namespace
}  // namespace uroce
