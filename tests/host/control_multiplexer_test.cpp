#include <gmock/gmock.h>

#include <uroce/control/control_multiplexer.hpp>

#include "support/node.hpp"

namespace uroce::control {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::size_t clients = 3;
constexpr std::uint16_t port = 7000;
constexpr Handle handle{1};

/// Three clients behind a multiplexer, and a peer with a control plane of its own.
struct Switching : testing::Test {
  Switching() {
    plane.add_interface({.mac = from_peer.destination_mac, .subnets = {{from_peer.destination, 24}}});
    peer.add_interface({.mac = from_peer.source_mac, .subnets = {{from_peer.source, 24}}});
  }

  Notice take(std::size_t client) {
    std::deque<Notice>& notices = board.outbox(client).notices;
    if (notices.empty()) throw std::runtime_error("the client has no notice");
    const Notice notice = notices.front();
    notices.pop_front();
    return notice;
  }

  Notice listen(std::size_t client, bool shared = true, Handle own = handle) {
    board.on_request(client,
                     {.kind = Request::Kind::listen, .handle = own, .port = port, .backlog = 99, .shared = shared}, {});
    return take(client);
  }

  Request connection_along(const Path& path, Handle own) {
    return {.kind = Request::Kind::connect,
            .handle = own,
            .path = path,
            .port = port,
            .offer = {.qp = ++last_qp, .path_mtu = 1024}};
  }

  /// The peer's frames arrive on the queue of `client`.
  void carry(std::size_t client) {
    for (int round = 0; round < 3; ++round) {
      for (const ControlFrame& frame : std::exchange(peer.outbox().frames, {}))
        board.on_frame(client, 0, frame.bytes, {});
      for (std::size_t i = 0; i < clients; ++i)
        for (const ControlFrame& frame : std::exchange(board.outbox(i).frames, {})) peer.on_frame(0, frame.bytes, {});
    }
  }

  /// Which client gets each of some requests that arrive on the queue of `client`. `clients` stands for none.
  std::vector<std::size_t> deal(std::size_t requests, std::size_t client = 0) {
    std::vector<std::size_t> dealt_to(requests);
    for (std::size_t& asked : dealt_to) {
      peer.on_request(connection_along(from_peer, Handle{last_qp}), {});
      carry(client);
      while (asked < clients && board.outbox(asked).notices.empty()) ++asked;
      if (asked < clients) last_request = take(asked);
    }
    return dealt_to;
  }

  const Path from_peer = test::ipv4_path();
  ControlPlane plane{seeded_entropy(1)};
  ControlPlane peer{seeded_entropy(2)};
  ControlMultiplexer board{plane, clients};
  std::uint32_t last_qp = 0x100;
  Notice last_request;
};

TEST_F(Switching, ClientsMayUseTheSameHandleAndSendTheirOwnFrames) {
  for (const std::size_t client : {1, 2}) {
    board.on_request(client, connection_along(test::reversed(from_peer), handle), {});
    EXPECT_EQ(board.outbox(client).frames.size(), 1U);
  }
  carry(0);
  EXPECT_THAT(board.outbox(0).notices, IsEmpty());
  for (const std::size_t client : {1, 2}) {
    const Notice refusal = take(client);
    EXPECT_EQ(refusal.handle, handle);
    EXPECT_EQ(refusal.reject_reason, wire::reject_reason::no_listener);
  }
}

TEST_F(Switching, ASharedListenerDealsRequestsInTurn) {
  for (std::size_t client = 0; client < clients; ++client)
    EXPECT_EQ(listen(client, true, Handle{10 + client}).port, port);
  EXPECT_THAT(deal(6), ElementsAre(0, 1, 2, 0, 1, 2));
  EXPECT_EQ(last_request.listener, Handle{12});
  EXPECT_THAT(deal(3, 2), ElementsAre(2, 0, 1));  // a round starts where the request arrived
}

TEST_F(Switching, APortIsSharedOnlyIfAllSaySoAndOnceByEach) {
  EXPECT_EQ(listen(0).kind, Notice::Kind::listening);
  EXPECT_EQ(listen(1, false).failure, Failure::port_in_use);
  EXPECT_EQ(listen(0, true, Handle{2}).failure, Failure::port_in_use);
  board.on_request(0, {.kind = Request::Kind::close, .handle = handle}, {});
  EXPECT_EQ(listen(1, false, Handle{3}).kind, Notice::Kind::listening);
  EXPECT_EQ(listen(2).failure, Failure::port_in_use);
}

TEST_F(Switching, ASharedListenerLastsUntilItsLastMemberLeaves) {
  listen(0);
  listen(1);
  for (int twice = 0; twice < 2; ++twice) board.on_request(0, {.kind = Request::Kind::close, .handle = handle}, {});
  EXPECT_THAT(deal(2), ElementsAre(1, 1));
  board.on_request(1, {.kind = Request::Kind::close, .handle = handle}, {});
  EXPECT_THAT(deal(1), ElementsAre(clients));
  EXPECT_EQ(peer.outbox().notices.back().reject_reason, wire::reject_reason::no_listener);
}

TEST_F(Switching, OnlyTheClientThatWasAskedCanAnswer) {
  listen(1);
  deal(1);
  const Request refusal{.kind = Request::Kind::reject, .handle = last_request.handle};
  board.on_request(2, refusal, {});
  carry(0);
  EXPECT_THAT(peer.outbox().notices, IsEmpty());

  board.on_request(1, refusal, {});
  carry(0);
  EXPECT_EQ(peer.outbox().notices.at(0).failure, Failure::rejected);
  EXPECT_EQ(take(1).kind, Notice::Kind::closed);
}

}  // namespace
}  // namespace uroce::control
