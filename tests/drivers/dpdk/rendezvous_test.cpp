#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <memory>
#include <stdexcept>

#include <uroce/dpdk/rendezvous.hpp>

namespace uroce::dpdk {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

class NamedLink : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = fs::temp_directory_path() / "uroce-test-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder = pattern;
  }
  void TearDown() override {
    unsetenv("UROCE_RUNTIME_DIR");
    fs::remove_all(folder);
  }

  std::unique_ptr<Rendezvous> join(const std::string& name = "link") const {
    return std::make_unique<Rendezvous>(folder, name);
  }

  fs::path folder;
};

TEST_F(NamedLink, SeatsAServerThenAClient) {
  const auto first = join();
  EXPECT_TRUE(first->is_server());
  EXPECT_FALSE(first->peer_present());
  const auto second = join();
  EXPECT_FALSE(second->is_server());
  EXPECT_TRUE(first->peer_present());
  EXPECT_TRUE(second->peer_present());
  EXPECT_TRUE(join("other")->is_server());
}

TEST_F(NamedLink, RefusesAThirdAndKeepsTheSocket) {
  const auto server = join();
  const auto client = join();
  std::ofstream(server->socket_path()).close();
  EXPECT_THAT([&] { join(); }, ThrowsMessage<std::runtime_error>(HasSubstr("memif:link already joins two")));
  EXPECT_TRUE(fs::exists(server->socket_path()));
}

TEST_F(NamedLink, GivesANewcomerTheFreeSeatWithoutItsLeftovers) {
  auto server = join();
  const auto client = join();
  std::ofstream(server->socket_path()).close();
  server->set_invitation(true);
  server.reset();
  EXPECT_FALSE(client->peer_present());
  server = join();
  EXPECT_TRUE(server->is_server());
  EXPECT_FALSE(fs::exists(server->socket_path()));
  EXPECT_FALSE(client->take_invitation());
}

TEST_F(NamedLink, AdmitsOneConnectionForEachInvitation) {
  const auto server = join();
  const auto client = join();
  EXPECT_FALSE(client->take_invitation());
  server->set_invitation(true);
  EXPECT_TRUE(client->take_invitation());
  EXPECT_FALSE(client->take_invitation());
}

TEST_F(NamedLink, IsRemovedByTheLastToLeave) {
  auto server = join();
  auto client = join();
  std::ofstream(server->socket_path()).close();
  server.reset();
  EXPECT_FALSE(fs::is_empty(folder));
  client.reset();
  EXPECT_TRUE(fs::is_empty(folder));
}

TEST_F(NamedLink, RefusesAPathThatNoSocketCanHave) {
  EXPECT_THROW(Rendezvous(folder / std::string(100, 'x'), "link"), std::invalid_argument);
  EXPECT_THROW(Rendezvous(folder / "a,b", "link"), std::invalid_argument);
}

TEST_F(NamedLink, LivesInAPrivateFolder) {
  setenv("UROCE_RUNTIME_DIR", (folder / "links").c_str(), 1);
  EXPECT_EQ(runtime_folder(), folder / "links");
  EXPECT_EQ(fs::status(folder / "links").permissions(), fs::perms::owner_all);
  fs::permissions(folder / "links", fs::perms::others_write, fs::perm_options::add);
  EXPECT_THAT(runtime_folder, ThrowsMessage<std::runtime_error>(HasSubstr("mode 0700")));
}

TEST_F(NamedLink, DoesNotFollowASymbolicLinkToItsFolder) {
  fs::create_directory_symlink(folder, folder / "links");
  setenv("UROCE_RUNTIME_DIR", (folder / "links").c_str(), 1);
  EXPECT_THROW(runtime_folder(), std::runtime_error);
}

}  // namespace
}  // namespace uroce::dpdk
