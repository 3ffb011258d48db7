#include <gtest/gtest.h>

#include <uroce/broker/address_keeper.hpp>

namespace uroce::addresses_test {
namespace {

using namespace attach;

const IpAddress own_ip = IpAddress::parse("192.0.2.1");

TEST(AddressList, KeepsEachAddressInItsSlot) {
  const auto list_of = [](std::initializer_list<const char*> addresses) {
    AddressList list;
    for (const char* address : addresses) list.add(IpAddress::parse(address), IpAddress::parse(address) == own_ip);
    return list;
  };
  AddressList table = list_of({"192.0.2.7", "127.0.0.1", "192.0.2.1"});
  table.follow(list_of({"192.0.2.1", "127.0.0.1"}));
  EXPECT_EQ(table.at(0), std::nullopt);
  EXPECT_EQ(table.at(2), own_ip);
  table.follow(list_of({"192.0.2.1", "192.0.2.8", "192.0.2.9", "127.0.0.1"}));
  EXPECT_EQ(table, list_of({"192.0.2.8", "127.0.0.1", "192.0.2.1", "192.0.2.9"}));
  EXPECT_EQ(table.source_for(IpAddress::parse("192.0.2.2")), own_ip);
}

TEST(AddressKeeper, GivesAPortAllOfTheHostsAddressesOnlyIfItAsks) {
  control::Interface own{.subnets = {{own_ip, 24}}};
  control::Interface shared{.has_host_addresses = true};
  const broker::AddressKeeper for_own(own);
  const broker::AddressKeeper for_shared(shared);
  EXPECT_EQ(for_own.table().at(0), own_ip);
  for (const IpAddress& address : host_address_list().all()) {
    EXPECT_EQ(for_own.table().is_wired(address), address == own_ip);
    const bool is_routable = !address.is_loopback() && !address.is_link_local();
    EXPECT_EQ(for_shared.table().is_wired(address), is_routable);
    EXPECT_EQ(shared.holds(address), is_routable);
  }
}

}  // namespace
}  // namespace uroce::addresses_test
