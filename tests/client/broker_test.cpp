// The daemon's side, facing programs that do not keep the rules.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <netinet/in.h>

#include <random>

#include <uroce/base/runtime_folder.hpp>
#include <uroce/broker/broker.hpp>
#include <uroce/wire/frame_builder.hpp>

#include "support/scripted_link.hpp"

namespace uroce::broker_test {
namespace {

using namespace attach;

const IpAddress own_ip = IpAddress::parse("192.0.2.1");
const RemoteQp far_qp{IpAddress::parse("192.0.2.2"), 0x700};

struct Caller {
  shm::MessageSocket socket;
  shm::ShmLink link{{}};
  Welcome welcome{};

  std::uint32_t qp() const { return first_qp_of(welcome.block); }
  std::optional<Message> next() {
    const auto received = socket.receive();
    return received ? decode(received->bytes) : std::nullopt;
  }
  void put(Bytes frame) {
    Frame& slot = link.reserve({}).front();
    slot.size = std::ranges::copy(frame, slot.data).out - slot.data;
    link.send(1, {});
  }
};

struct Wire : test::ScriptedLink {
  std::span<Frame> reserve(Time now) override {
    return takes_one_burst && !sent.empty() ? std::span<Frame>() : ScriptedLink::reserve(now);
  }

  bool up() const override { return has_carrier; }
  double bits_per_second() const override { return rate; }

  bool takes_one_burst = false;
  bool has_carrier = true;
  double rate = 400e9;
};

class Programs : public testing::Test {
 protected:
  Programs() {
    plane.add_interface(port);
    unlink(path.c_str());
    broker = std::make_unique<broker::Broker>(
        shm::MessageSocket::listen(path, 0600),
        broker::BrokerSetup{.port = port, .wire = &wire, .daemon_peers = &daemon_peers}, channel);
  }
  ~Programs() override { unlink(path.c_str()); }

  void settle() {
    for (int round = 0; round < 40; ++round) broker->poll(now += std::chrono::milliseconds(1));
  }

  std::unique_ptr<Caller> call() {
    return std::make_unique<Caller>(shm::MessageSocket::connect(path).value_or(shm::MessageSocket({})));
  }

  std::unique_ptr<Caller> attach_one() {
    std::unique_ptr<Caller> caller = call();
    send(caller->socket, Hello{}, caller->link.open_writer());
    settle();
    shm::MessageSocket::Message answer = caller->socket.receive().value_or(shm::MessageSocket::Message{});
    caller->welcome = std::get<Welcome>(decode(answer.bytes).value_or(Denial::full));
    caller->link.open_reader(std::move(answer.ring));
    return caller;
  }

  Path way_out() const {
    return {.source_mac = port.mac,
            .destination_mac = {{2, 0, 0, 0, 0, 2}},
            .source = own_ip,
            .destination = far_qp.address};
  }

  bool passes(Caller& caller, const Path& way, const wire::Headers& headers) {
    wire.sent.clear();
    caller.put(wire::make_frame(way, headers));
    settle();
    return !wire.sent.empty();
  }

  void arrive(std::uint32_t qp, Psn psn = {}) {
    auto bytes = wire::make_frame(
        {.destination_mac = port.mac, .source = far_qp.address, .destination = own_ip, .traffic_class = 2},
        {.opcode = wire::op::send_only, .dest_qp = qp, .psn = psn});
    Frame frame{bytes.data(), static_cast<std::uint32_t>(bytes.size())};
    EXPECT_EQ(broker->forwarder().deliver({&frame, 1}, nullptr, now), 0U);
  }

  static wire::Headers send_to(std::uint32_t qp, wire::Service service = wire::Service::rc, std::uint32_t from = 0) {
    return {.opcode = wire::opcode_in(service, wire::op::send_only), .dest_qp = qp, .source_qp = from};
  }

  Wire wire;
  control::Interface port{.mac = wire.address, .mtu = 4200, .subnets = {{own_ip, 24}}};
  control::ControlPlane plane{system_entropy()};
  control::InlineChannel channel{plane};
  std::filesystem::path path = runtime_folder() / ("broker-test-" + std::to_string(getpid()));
  broker::DaemonPeers daemon_peers;
  std::unique_ptr<broker::Broker> broker;
  Time now{};
};

TEST_F(Programs, HearOfTheLinksStateAndRate) {
  const std::unique_ptr<Caller> caller = attach_one();
  EXPECT_TRUE(caller->welcome.link.is_up);
  EXPECT_EQ(caller->welcome.link.megabits_per_second, 400'000U);
  wire.rate = 25e9;
  for (const bool is_up : {false, true}) {
    wire.has_carrier = is_up;
    settle();
    const auto link = std::get<LinkState>(caller->next().value_or(Denial::full));
    EXPECT_EQ(std::pair(link.is_up, link.megabits_per_second), std::pair(is_up, 25'000U));
    EXPECT_FALSE(caller->next());
  }
}

TEST_F(Programs, SendOnlyRoceFromOurAddressToTheirOwnPeers) {
  const auto caller = attach_one();
  EXPECT_FALSE(passes(*caller, way_out(), send_to(far_qp.number)));
  send(caller->socket, Claim{caller->qp(), far_qp});
  EXPECT_TRUE(passes(*caller, way_out(), send_to(far_qp.number)));
  EXPECT_FALSE(passes(*caller, way_out(), send_to(far_qp.number + 1)));

  Path forged = way_out();
  forged.source = IpAddress::parse("192.0.2.9");
  EXPECT_FALSE(passes(*caller, forged, send_to(far_qp.number)));
  forged = way_out();
  forged.source_mac.bytes[5] = 9;
  EXPECT_FALSE(passes(*caller, forged, send_to(far_qp.number)));

  EXPECT_TRUE(passes(*caller, way_out(), send_to(5, wire::Service::ud, caller->qp())));
  EXPECT_FALSE(passes(*caller, way_out(), send_to(5, wire::Service::ud, caller->qp() + block_qps)));
  send(caller->socket, Claim{caller->qp(), {far_qp.address, wire::cm_qp}});
  EXPECT_FALSE(passes(*caller, way_out(), send_to(wire::cm_qp, wire::Service::ud, caller->qp())));

  std::vector<std::uint8_t> other_udp = wire::make_frame(way_out(), send_to(far_qp.number));
  ++other_udp[37];
  caller->put(other_udp);
  settle();
  EXPECT_TRUE(wire.sent.empty());
  EXPECT_EQ(broker->counters().refused_frames, 7U);
}

TEST_F(Programs, LeaveADelayedAckThatIsCheckedLikeAnyFrame) {
  const auto sent_after_end = [&](std::uint32_t to, std::optional<std::uint8_t> size = {}) {
    auto caller = attach_one();
    send(caller->socket, Claim{caller->qp(), far_qp});
    const auto ack = wire::make_frame(way_out(), {.opcode = wire::op::ack, .dest_qp = to});
    UplinkMemo memo{.counters = {}, .delayed_ack = {.size = size.value_or(ack.size())}};
    std::ranges::copy(ack, memo.delayed_ack.bytes.begin());
    store(caller->link.writer()->memo(), memo);
    settle();
    EXPECT_TRUE(wire.sent.empty());
    caller.reset();
    settle();
    return std::exchange(wire.sent, {}) == std::vector<std::vector<std::uint8_t>>{ack};
  };
  EXPECT_TRUE(sent_after_end(far_qp.number));
  EXPECT_FALSE(sent_after_end(far_qp.number + 1));
  EXPECT_FALSE(sent_after_end(far_qp.number, 255));
}

TEST_F(Programs, WaitWhileTheirPriorityIsPaused) {
  const auto caller = attach_one();
  send(caller->socket, Claim{caller->qp(), far_qp});
  broker->forwarder().pauses.paused = 1 << 3;
  Path lossless = way_out();
  lossless.traffic_class = 26 << 2;
  EXPECT_TRUE(passes(*caller, way_out(), send_to(far_qp.number)));
  EXPECT_FALSE(passes(*caller, lossless, send_to(far_qp.number)));
  EXPECT_EQ(broker->forwarder().pauses.waiting, 1U << 3);
  broker->forwarder().pauses.paused = 0;
  settle();
  EXPECT_EQ(wire.sent.size(), 1U);
}

TEST_F(Programs, CannotTakeEachOthersPeersOrPorts) {
  auto first = attach_one();
  const auto second = attach_one();
  const auto takes_both = [&](Caller& caller, std::uint64_t handle) {
    send(caller.socket, Claim{caller.qp(), far_qp});
    send(caller.socket,
         control::Request{.kind = control::Request::Kind::listen, .handle = control::Handle{handle}, .port = 7000});
    settle();
    int refusals = 0;
    while (const std::optional<Message> answer = caller.next())
      refusals += std::holds_alternative<ClaimRefused>(*answer) ||
                          std::get<control::Notice>(*answer).failure != control::Failure::none
                      ? 1
                      : 0;
    EXPECT_EQ(passes(caller, way_out(), send_to(far_qp.number)), refusals == 0);
    EXPECT_NE(refusals, 1);
    return refusals == 0;
  };
  EXPECT_TRUE(takes_both(*first, 1));
  EXPECT_FALSE(takes_both(*second, 1));
  first.reset();
  settle();
  EXPECT_TRUE(takes_both(*second, 2));
}

TEST_F(Programs, CannotTakeOrKeepThePeerOfADaemonsQp) {
  const auto caller = attach_one();
  const auto refused_qp = [&] { return std::get<ClaimRefused>(caller->next().value_or(Hello{})).claim.qp; };
  daemon_peers.add(0x11, far_qp);
  send(caller->socket, Claim{caller->qp(), far_qp});
  EXPECT_FALSE(passes(*caller, way_out(), send_to(far_qp.number)));
  EXPECT_EQ(refused_qp(), caller->qp());

  daemon_peers.remove(0x11);
  send(caller->socket, Claim{caller->qp(), far_qp});
  EXPECT_TRUE(passes(*caller, way_out(), send_to(far_qp.number)));

  daemon_peers.add(0x12, far_qp);
  EXPECT_FALSE(passes(*caller, way_out(), send_to(far_qp.number)));
  EXPECT_EQ(refused_qp(), Claim::every_qp);
}

TEST_F(Programs, TakeTurnsOnABusyWire) {
  const std::array callers{attach_one(), attach_one(), attach_one()};
  for (const auto& caller : callers)
    for (int count = 0; count < 128; ++count)
      caller->put(wire::make_frame(way_out(), send_to(5, wire::Service::ud, caller->qp())));
  wire.takes_one_burst = true;
  std::set<std::uint32_t> senders;
  for (std::size_t round = 0; round < callers.size(); ++round) {
    wire.sent.clear();
    broker->poll(now);
    wire::Packet packet;
    ASSERT_EQ(wire.sent.size(), Link::max_burst);
    ASSERT_FALSE(wire::parse_frame(wire.sent.front(), packet));
    senders.insert(packet.headers.source_qp);
  }
  EXPECT_EQ(senders.size(), callers.size());
}

TEST_F(Programs, SilentCallersAreBoundedInNumberAndTime) {
  std::vector<std::unique_ptr<Caller>> silent;
  while (silent.size() <= broker::Broker::max_pending_clients) silent.push_back(call());
  const auto is_dismissed = [](const auto& caller) { return !caller->next() && caller->socket.ended(); };
  const auto honest = attach_one();
  EXPECT_TRUE(is_dismissed(silent.front()));
  EXPECT_FALSE(is_dismissed(silent.back()));
  now += broker::Broker::hello_timeout;
  settle();
  EXPECT_TRUE(std::ranges::all_of(silent, is_dismissed));
  EXPECT_EQ(broker->program_count(), 1U);
}

/// Whoever closes it last blocks for an hour, or until `listener` is closed.
FileDescriptor lingering_socket(const FileDescriptor& listener) {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* const plain = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  FileDescriptor full(socket(AF_INET, SOCK_STREAM, 0));
  EXPECT_TRUE(bind(listener.get(), plain, size) == 0 && listen(listener.get(), 1) == 0 &&
              getsockname(listener.get(), plain, &size) == 0 && connect(full.get(), plain, size) == 0);
  for (const std::array<char, 4096> filler{}; ::send(full.get(), filler.data(), filler.size(), MSG_DONTWAIT) > 0;)
    continue;
  const linger long_time{1, 3600};
  setsockopt(full.get(), SOL_SOCKET, SO_LINGER, &long_time, sizeof long_time);
  return full;
}

TEST_F(Programs, CannotMakeTheDaemonBlockInClose) {
  const FileDescriptor unread_listener(socket(AF_INET, SOCK_STREAM, 0));
  const auto refused = call();
  send(refused->socket, JoinGroup{});
  send(refused->socket, Hello{}, {lingering_socket(unread_listener), FileDescriptor(dup(0))});

  const FileDescriptor nested_listener(socket(AF_INET, SOCK_STREAM, 0));
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  shm::MessageSocket(FileDescriptor(ends[0])).send({{0}, {lingering_socket(nested_listener), FileDescriptor(dup(0))}});
  const auto nesting = call();
  send(nesting->socket, JoinGroup{}, {nesting->link.open_writer().memory, FileDescriptor(ends[1])});

  settle();
  EXPECT_FALSE(broker->has_clients());
}

TEST_F(Programs, OneThatIsSlowGetsItsFramesLaterAndInOrder) {
  const auto slow = attach_one();
  constexpr std::uint32_t count = 3 * shm::FrameRing::capacity;
  for (std::uint32_t psn = 0; psn < count; ++psn) arrive(slow->qp(), Psn(psn));
  wire::Packet packet;
  for (std::uint32_t psn = 0; psn < count; settle())
    for (const Frame& frame : slow->link.receive(now)) {
      ASSERT_FALSE(wire::parse_frame(frame.bytes(), packet));
      ASSERT_EQ(packet.headers.psn, Psn(psn++));
      ASSERT_FALSE(packet.congested());
    }
  EXPECT_EQ(broker->counters().overruns, 0U);
}

TEST_F(Programs, OneThatFallsFarBehindGetsCongestionMarks) {
  const auto slow = attach_one();
  constexpr std::uint32_t count = broker::Deliverer::max_backlog;
  for (std::uint32_t psn = 0; psn < count; ++psn) arrive(slow->qp(), Psn(psn));
  std::vector<bool> marked;
  for (wire::Packet packet; marked.size() < count; now += std::chrono::microseconds(20), settle())
    for (const Frame& frame : slow->link.receive(now)) {
      ASSERT_FALSE(wire::parse_frame(frame.bytes(), packet));
      ASSERT_EQ(packet.icrc, packet.expected_icrc());
      marked.push_back(packet.congested() && packet.headers.fecn);
    }
  EXPECT_TRUE(marked[shm::FrameRing::capacity]);
  EXPECT_FALSE(marked[count * 3 / 4]);
}

TEST_F(Programs, OneThatStallsLosesOnlyItsOwnFrames) {
  auto stalled = attach_one();
  const auto other = attach_one();
  for (std::uint32_t count = 0; count < shm::FrameRing::capacity + broker::Deliverer::max_backlog + 10; ++count)
    arrive(stalled->qp());
  arrive(other->qp());
  EXPECT_EQ(broker->counters().overruns, 10U);
  EXPECT_EQ(other->link.receive(now).size(), 1U);
  stalled.reset();
  settle();
  EXPECT_EQ(broker->program_count(), 1U);
}

TEST_F(Programs, HearOfAnIcmpErrorOnlyFromTheirOwnPeers) {
  const auto connected = attach_one();
  const auto other = attach_one();
  send(connected->socket, Claim{connected->qp(), far_qp});
  settle();
  // "Port unreachable" quotes the packet behind 8 bytes of its own.
  std::vector<std::uint8_t> error = wire::make_frame(way_out(), send_to(far_qp.number));
  error.insert(error.begin() + wire::ethernet_bytes, wire::ipv4_bytes + 8, 3);
  wire::write_ipv4(&error[wire::ethernet_bytes],
                   {.source = far_qp.address, .destination = own_ip, .protocol = wire::ip_protocol::icmp});
  Frame frame{error.data(), static_cast<std::uint32_t>(error.size())};
  EXPECT_EQ(broker->forwarder().deliver({&frame, 1}, nullptr, now), 1U);
  EXPECT_EQ(std::get<HostUnreachable>(connected->next().value_or(Denial::full)).address, far_qp.address);
  EXPECT_FALSE(other->next());
}

TEST_F(Programs, AShardWithRingsOfItsOwnGetsItsOwnFrames) {
  const auto caller = attach_one();
  shm::ShmLink second{{}};
  send(caller->socket, UplinkRing{1}, second.open_writer());
  settle();
  second.open_reader(caller->socket.receive().value_or(shm::MessageSocket::Message{}).ring);
  for (const std::uint32_t shard : {0, 1, 2}) {
    arrive(caller->qp() + shard_start(shard));
    EXPECT_EQ(second.receive(now).size(), shard == 1 ? 1U : 0U);
    EXPECT_EQ(caller->link.receive(now).size(), shard == 1 ? 0U : 1U);
  }
  send(caller->socket, UplinkRing{1}, second.open_writer());
  settle();
  EXPECT_FALSE(broker->has_clients());
}

TEST_F(Programs, TheirShardsTakeTurnsOnABusyWire) {
  const auto caller = attach_one();
  shm::ShmLink second{{}};
  send(caller->socket, UplinkRing{1}, second.open_writer());
  settle();
  for (int count = 0; count < 128; ++count)
    for (const std::uint32_t shard : {0, 1})
      send_copy(shard == 0 ? caller->link : second,
                wire::make_frame(way_out(), send_to(5, wire::Service::ud, caller->qp() + shard_start(shard))), now);
  wire.takes_one_burst = true;
  std::set<std::uint32_t> senders;
  for (int round = 0; round < 2; ++round) {
    wire.sent.clear();
    broker->poll(now);
    wire::Packet packet;
    ASSERT_FALSE(wire::parse_frame(wire.sent.at(0), packet));
    senders.insert(packet.headers.source_qp);
  }
  EXPECT_EQ(senders.size(), 2U);
}

TEST_F(Programs, ARingMustBeSealed) {
  const auto caller = call();
  shm::RingFiles ring = caller->link.open_writer();
  EXPECT_NE(ftruncate(ring.memory.get(), 0), 0);
  ring.memory = FileDescriptor(memfd_create("unsealed", 0));
  ASSERT_EQ(ftruncate(ring.memory.get(), shm::FrameRing::bytes), 0);
  send(caller->socket, Hello{}, std::move(ring));
  settle();
  EXPECT_TRUE(std::holds_alternative<Denial>(caller->next().value_or(Hello{})));
  EXPECT_FALSE(broker->has_clients());
}

TEST_F(Programs, CannotMakeTheDaemonHoldTheirConnectionOpen) {
  const auto caller = call();
  shm::RingFiles ring = caller->link.open_writer();
  ring.doorbell = FileDescriptor(dup(caller->socket.descriptor()));
  send(caller->socket, Hello{}, std::move(ring));
  settle();
  EXPECT_FALSE(broker->has_clients());
}

TEST_F(Programs, GetNoMoreRequestsThanTheirBacklog) {
  using enum control::Request::Kind;
  const auto listener = attach_one();
  const auto caller = attach_one();
  const auto new_requests = [&] {
    settle();
    std::vector<control::Handle> handles;
    while (const std::optional<Message> message = listener->next())
      if (const auto& notice = std::get<control::Notice>(*message); notice.kind == control::Notice::Kind::requested)
        handles.push_back(notice.handle);
    return handles;
  };
  send(listener->socket, control::Request{.kind = bind, .port = 7000});
  settle();
  for (std::uint32_t index = 0; index < 4; ++index)
    send(caller->socket,
         control::Request{.kind = connect,
                          .handle = control::Handle{index},
                          .path = {.destination_mac = port.mac, .source = own_ip, .destination = own_ip},
                          .port = 7000,
                          .offer = {.qp = caller->qp() + index, .path_mtu = 1024}});
  EXPECT_EQ(new_requests().size(), 0U);
  send(listener->socket, control::Request{.kind = listen_on_bound, .backlog = 2});
  const std::vector<control::Handle> first = new_requests();
  ASSERT_EQ(first.size(), 2U);
  // Seeing a request and refusing it free one place between them.
  for (const auto kind : {request_seen, request_seen, reject})
    send(listener->socket, control::Request{.kind = kind, .handle = first[0]});
  EXPECT_EQ(new_requests().size(), 1U);
}

TEST_F(Programs, CannotFloodAStoppedListenerOut) {
  using enum control::Request::Kind;
  const auto stopped = attach_one();
  const auto caller = attach_one();
  send(stopped->socket, control::Request{.kind = listen, .port = 7000, .backlog = 16});
  const Path local{.destination_mac = port.mac, .source = own_ip, .destination = own_ip};
  for (std::uint64_t handle = 0; handle < shm::MessageSocket::max_waiting / 2 + 1000; ++handle) {
    for (const auto kind : {connect, close}) {
      send(caller->socket, control::Request{.kind = kind,
                                            .handle = control::Handle{handle},
                                            .path = local,
                                            .port = 7000,
                                            .offer = {.qp = caller->qp(), .path_mtu = 1024}});
      broker->poll(now += std::chrono::milliseconds(1));
    }
    while (caller->next()) continue;
  }
  EXPECT_EQ(broker->program_count(), 2U);
}

TEST_F(Programs, ScribblesAndGarbageHarmNobodyElse) {
  const auto honest = attach_one();
  send(honest->socket, Claim{honest->qp(), far_qp});
  std::mt19937 random(1);
  // Mostly small values, which get past the first checks.
  const auto scribble = [&](MutableBytes bytes, std::size_t count) {
    while (count-- > 0) bytes[random() % bytes.size()] = random() % 4 == 0 ? random() : random() % 8;
  };
  for (int round = 0; round < 200; ++round) {
    const auto vandal = call();
    shm::RingFiles ring = vandal->link.open_writer();
    const Mapping memory(ring.memory, shm::FrameRing::bytes);
    send(vandal->socket, Hello{}, std::move(ring));
    for (int count = 0; count < 32; ++count) vandal->put(wire::make_frame(way_out(), send_to(far_qp.number)));
    scribble({memory.data(), sizeof(shm::FrameRing::Header)}, 100);
    for (Message message : {Message(control::Request{}), Message(control::Request{}), Message(JoinGroup{}),
                            Message(DirectRing{}), Message(UplinkRing{})}) {
      std::visit(
          [&](auto& body) {
            scribble({reinterpret_cast<std::uint8_t*>(&body), std::min<std::size_t>(sizeof body, 16)}, 4);
          },
          message);
      if (auto* request = std::get_if<control::Request>(&message))
        scribble({reinterpret_cast<std::uint8_t*>(request), sizeof *request}, 60);
      send(vandal->socket, message);
    }
    vandal->socket.send({.bytes = std::vector<std::uint8_t>(1 + random() % 3000, random())});
    settle();
  }
  EXPECT_TRUE(wire.sent.empty());
  EXPECT_EQ(broker->program_count(), 1U);
  EXPECT_TRUE(passes(*honest, way_out(), send_to(far_qp.number)));
}

}  // namespace
}  // namespace uroce::broker_test
