#include <gmock/gmock.h>

#include "support/nvme_host.hpp"

namespace uroce::test {
namespace {

using namespace std::chrono_literals;
using nvme::AdminOpcode;
using nvme::Command;
using nvme::StatusCode;
using testing::ElementsAre;
using testing::HasSubstr;

Command log_page(std::uint32_t page, std::uint32_t length, std::uint32_t from = 0) {
  return Command::admin(AdminOpcode::get_log_page, nvme::all_namespaces, {page | (length / 4 - 1) << 16, 0, from});
}

struct NvmeAdmin : testing::Test, ModelController {};

TEST_F(NvmeAdmin, RefusesEachBadConnect) {
  model.subsystem.hosts = {"nqn.host"};
  reload();
  const auto outcome = [](const nvme::Response& response) { return std::pair(response.code(), response.result); };
  const auto bad = [](std::uint64_t at) { return std::pair(StatusCode::connect_invalid_parameter, 0x10000 + at); };
  ModelHost other_admin(model, 0);
  EXPECT_EQ(other_admin.ask(Command::admin(AdminOpcode::keep_alive, 0)).code(), StatusCode::sequence_error);
  EXPECT_EQ(outcome(other_admin.connect(nvme::any_controller, "nqn.other")), bad(256));
  EXPECT_EQ(outcome(other_admin.connect(5)), bad(16));
  EXPECT_EQ(other_admin.connect(nvme::any_controller, test_nqn, "nqn.stranger").code(),
            StatusCode::connect_host_not_allowed);
  EXPECT_THAT(model.access_log.back(), HasSubstr("refused: this host is not allowed"));

  EXPECT_EQ(outcome(ModelHost(model, 2).connect(id + 100)), bad(16));
  EXPECT_EQ(ModelHost(model, 1).connect(id).code(), StatusCode::sequence_error);  // that queue exists
  const std::uint16_t disabled = other_admin.connect().result;
  EXPECT_EQ(ModelHost(model, 1).connect(disabled).code(), StatusCode::sequence_error);
  EXPECT_EQ(ModelHost(model, 2).connect(id).status, 0);
}

TEST_F(NvmeAdmin, KeepsAHostOffAnotherHostsController) {
  EXPECT_EQ(ModelHost(model, 2).connect(id, test_nqn, "nqn.stranger").code(), StatusCode::connect_invalid_parameter);
}

TEST_F(NvmeAdmin, ListsEachPortOfASubsystemOnlyToItsHosts) {
  model.subsystem.hosts = {"nqn.host"};
  reload();
  for (const auto& [host, entries] : {std::pair{"nqn.stranger", 0}, {"nqn.host", 2}}) {
    ModelHost discovery(model, 0);
    discovery.connect(nvme::any_controller, nvme::discovery_nqn, host);
    discovery.configure(0x460001);
    ASSERT_EQ(discovery.ask(log_page(0x70, 16), 16).status, 0);
    EXPECT_EQ(discovery.memory[8], entries);
    EXPECT_EQ(discovery.ask(log_page(0x70, 1024, 2048), 1024).status == 0, entries == 2);
    EXPECT_EQ(nvme::text_in_field(Bytes(discovery.memory).subspan(512, 256)) == "198.51.100.1", entries == 2);
  }
}

TEST_F(NvmeAdmin, TellsOfChangedNamespacesOnceUntilTheLogIsRead) {
  admin.ask(Command::admin(AdminOpcode::set_features, 0, {0x0B, 0x100}));
  admin.responses.clear();
  for (int count = 0; count < 2; ++count) admin.send(Command::admin(AdminOpcode::async_event, 0));
  reload();
  EXPECT_TRUE(admin.responses.empty());
  model.subsystem.namespaces.erase(model.subsystem.namespaces.begin());
  reload();
  model.subsystem.namespaces.push_back(ModelTarget::make_namespace(7, {}));
  reload();
  ASSERT_EQ(admin.responses.size(), 1);
  EXPECT_EQ(admin.responses[0].result, 0x040002);
  admin.ask(log_page(4, 4096), 4096);
  EXPECT_THAT((load<std::array<std::uint32_t, 3>>(admin.memory.data())), ElementsAre(1, 7, 0));
  model.subsystem.namespaces.pop_back();
  reload();
  EXPECT_EQ(admin.responses.back().result, 0x040002);
}

TEST_F(NvmeAdmin, HoldsAtMostFourAsyncEvents) {
  for (int count = 0; count < 4; ++count) admin.send(Command::admin(AdminOpcode::async_event, 0));
  EXPECT_EQ(admin.ask(Command::admin(AdminOpcode::async_event, 0)).code(), StatusCode::too_many_async_events);
}

TEST_F(NvmeAdmin, FlushesBeforeItHasShutDown) {
  admin.responses.clear();
  admin.send(Command::fabrics(nvme::FabricsType::property_set, {0, 0x14, 0x464001}));
  EXPECT_TRUE(admin.responses.empty());
  end_disk_request();
  EXPECT_EQ(admin.responses.size(), 1);
  EXPECT_EQ(admin.ask(Command::fabrics(nvme::FabricsType::property_get, {0, 0x1C})).result, 0b1001);
}

TEST_F(NvmeAdmin, EndsItsIoQueuesAtAReset) {
  admin.configure(0);
  admin.configure(0x460001);
  io.responses.clear();
  io.send(Command::io(nvme::IoOpcode::write_zeroes, 1, 0, 1));
  EXPECT_TRUE(io.queue.is_closed() && io.responses.empty() && model.memory[0] == 1);
  EXPECT_EQ(ModelHost(model, 1).connect(id).status, 0);
}

TEST_F(NvmeAdmin, EndsWithAllItsQueuesWhenKeepAlivesStop) {
  for (Time now{}; now < 20s; now += 1s) {
    if (now % 4s == 0s) admin.ask(Command::admin(AdminOpcode::keep_alive, 0));
    admin.queue.on_tick(now);
  }
  admin.queue.on_tick(21s);
  EXPECT_FALSE(admin.queue.is_closed());
  admin.queue.on_tick(22s);
  io.queue.on_tick(22s);
  EXPECT_TRUE(admin.queue.is_closed() && io.queue.is_closed());
}

TEST_F(NvmeAdmin, ProbesAHostWithNoKeepAliveAndDropsOneThatNeverConnects) {
  ModelHost quiet(model, 0);
  ModelHost unconnected(model, 0);
  quiet.connect(nvme::any_controller, test_nqn, "nqn.host", 0);
  const auto pass = [&](Time from, Time to) {
    for (; from < to; from += 1s)
      for (ModelHost* host : {&quiet, &unconnected}) {
        host->queue.on_tick(from);
        host->run();
      }
  };
  pass(0s, 100s);
  EXPECT_TRUE(quiet.probes > 5 && !quiet.queue.is_closed() && unconnected.queue.is_closed());
  quiet.acknowledges = false;
  pass(100s, 170s);
  EXPECT_TRUE(quiet.queue.is_closed());
}

TEST_F(NvmeAdmin, DisconnectsAHostThatIsNoLongerAllowed) {
  model.subsystem.allow.clear();
  reload();
  EXPECT_TRUE(admin.queue.is_closed() && io.queue.is_closed());
}

TEST(NvmeNames, UuidsNeverChange) {
  EXPECT_EQ(nvme::uuid_text(nvme::uuid_from_name("nqn.2026-01.org.example:scratch 1")),
            "edb4bae4-ea10-82c7-adec-dc09ba9cb63d");
}

}  // namespace
}  // namespace uroce::test
