// Each feature can be reached through the public API. Its rules are tested in tests/stack/transport.
#include "two_hosts.hpp"

namespace uroce::test {
namespace {

struct Api : TwoHostsTest {
  Completion run(const SendRequest& request) {
    ends.client_qp.post_send(request);
    return client.cq.wait();
  }
  Completion write(std::string_view text, RemoteAddress to) {
    return run({.opcode = Opcode::write, .local = client.put(text), .remote = to});
  }
  std::uint32_t bind(const MemoryWindow& window, const Sge& range) {
    const WindowBinding binding = window.binding(range, Access::remote_write);
    ends.server_qp.post_send({.opcode = Opcode::bind_window, .binding = &binding});
    server.cq.wait();
    return window.rkey();
  }

  Ends ends = connect();
};

TEST_F(Api, WriteReadAndAtomics) {
  const RemoteAddress remote = server.memory.remote();
  write("written", remote);
  run({.opcode = Opcode::read, .local = client.memory.slice(100, 7), .remote = remote});
  EXPECT_EQ(text_of(client.memory.bytes().subspan(100)), "written");

  const Sge result = client.memory.slice(0, 8);
  run({.opcode = Opcode::atomic_write, .remote = remote, .operand = 40});
  run({.opcode = Opcode::fetch_add, .local = result, .remote = remote, .operand = 2});
  run({.opcode = Opcode::compare_swap, .local = result, .remote = remote, .operand = 7, .compare = 42});
  EXPECT_EQ(load<std::uint64_t>(client.memory.bytes().data()), 42);
  EXPECT_EQ(load<std::uint64_t>(server.memory.bytes().data()), 7);
}

TEST_F(Api, GatheredInlineAndImmediateData) {
  ends = {client.make_qp({.capacity = {.send_sges = 2, .inline_bytes = 8}}), server.make_qp()};
  join(ends);
  ends.server_qp.post_receive({.local = server.memory.whole()});
  const std::array pieces{client.put("abc"), client.memory.slice(1, 1)};
  run({.opcode = Opcode::send_with_immediate, .local = std::span<const Sge>(pieces), .immediate = 9});
  run({.opcode = Opcode::write, .remote = server.memory.remote() + 4, .inline_data = bytes_of("!")});
  EXPECT_EQ(server.cq.wait().immediate, 9);
  EXPECT_EQ(text_of(server.memory.bytes()), "abcb!");
}

TEST_F(Api, APersistentFlushWaitsForTheApplication) {
  std::vector<FlushTicket> tickets;
  const MemoryRegion region(server.domain, 64, Access::full | Access::flush_persistent,
                            {.persist = [&](MutableBytes, FlushTicket ticket) { tickets.push_back(ticket); }});
  ends.client_qp.post_send({.opcode = Opcode::flush, .remote = region.remote(), .flush = {64, true}});
  EXPECT_THAT([&] { client.cq.wait(1ms); }, fails_with("no completion within 0.001 s"));
  server.device.finish_flush(tickets.at(0), true);
  EXPECT_EQ(client.cq.wait().opcode, Opcode::flush);
}

TEST_F(Api, UcConnectsInTheIbPortSpace) {
  listen_in(PortSpace::ib);
  Ends uc = make_ends(QpType::uc);
  join(uc);
  EXPECT_TRUE(carries_data(uc));
}

TEST_F(Api, QpsCanBeJoinedByHand) {
  Ends uc = make_ends(QpType::uc);
  const auto aim = [](QueuePair& qp, const IpAddress& peer, const QueuePair& other) {
    const PathLookup lookup(qp.device(), peer);
    lookup.wait();
    qp.modify({.state = QpState::rtr,
               .path = lookup.path(),
               .path_mtu = 256,
               .dest_qp = other.number(),
               .receive_psn = Psn{}});
    qp.modify({.state = QpState::rts, .send_psn = Psn{}});
  };
  aim(uc.client_qp, server_ip, uc.server_qp);
  aim(uc.server_qp, ip("192.0.2.2"), uc.client_qp);
  EXPECT_TRUE(carries_data(uc));
}

TEST_F(Api, UdReachesAHostOrAGroupThroughAnAddressHandle) {
  Ends ud = make_ends(QpType::ud);
  const auto send_to = [&](const IpAddress& to) {
    const PathLookup lookup(client.device, to);
    lookup.wait();
    const AddressHandle handle(lookup.path());
    const std::uint32_t qp = to.is_multicast() ? wire::multicast_qp : ud.server_qp.number();
    ud.server_qp.post_receive({.local = server.memory.whole()});
    ud.client_qp.post_send({.local = client.put(to.to_string()), .target = {&handle, qp, wire::rdma_cm_qkey}});
    return text_of(server.memory.bytes().first(server.cq.wait(1ms).byte_length).subspan(datagram_header_bytes));
  };
  ud.server_qp.attach(ip("239.1.2.3"));
  ud.server_qp.attach(ip("ff05::7"));
  for (const char* to : {"192.0.2.1", "2001:db8::1", "239.1.2.3", "ff05::7"}) EXPECT_EQ(send_to(ip(to)), to);
  ud.server_qp.detach(ip("ff05::7"));
  EXPECT_THAT([&] { send_to(ip("ff05::7")); }, fails_with("no completion"));
}

TEST_F(Api, ASharedReceiveQueueReportsItsLimitAndGrows) {
  SharedReceiveQueue srq(server.domain, 1);
  ends = {client.make_qp(), server.make_qp({.srq = &srq})};
  join(ends);
  srq.post({.id = 1});
  EXPECT_THAT([&] { srq.post({}); }, fails_with("the queue is full"));
  srq.resize(2);
  srq.post({.id = 2});
  srq.set_limit(1);
  run({});
  EXPECT_THAT(server.events(), IsEmpty());
  run({});
  EXPECT_THAT(server.events(), ElementsAre(Event{EventKind::srq_limit_reached, srq.id()}));
}

TEST_F(Api, AWindowOfType1OpensPartOfARegion) {
  const MemoryWindow window(server.domain, WindowType::type1);
  const Sge range = server.memory.slice(8, 4);
  const std::uint32_t rkey = bind(window, range);
  write("four", {range.address, rkey});
  EXPECT_EQ(text_of(server.memory.bytes().subspan(8)), "four");
  EXPECT_THAT([&] { write("five!", {range.address, rkey}); }, fails_with("REM_ACCESS_ERR"));
  EXPECT_THAT(server.events(), ElementsAre(Event{EventKind::qp_access_error, ends.server_qp.number()}));
}

TEST_F(Api, AWindowOfType2IsInvalidatedByEitherEnd) {
  const MemoryWindow window(server.domain, WindowType::type2);
  const Sge range = server.memory.slice(0, 4);
  ends.server_qp.post_send({.opcode = Opcode::local_invalidate, .invalidate = bind(window, range)});
  server.cq.wait();
  const std::uint32_t rkey = bind(window, range);
  write("open", {range.address, rkey});
  ends.server_qp.post_receive({});
  run({.opcode = Opcode::send_with_invalidate, .invalidate = rkey});
  EXPECT_TRUE(server.cq.wait().has_invalidated);
  EXPECT_THAT([&] { write("shut", {range.address, rkey}); }, fails_with("REM_ACCESS_ERR"));
  EXPECT_EQ(text_of(server.memory.bytes()), "open");
}

TEST_F(Api, ARegionIsReregisteredUnderItsKey) {
  MemoryRegion region(server.domain, 8, Access::local_write, {.key = 0x1234});
  std::array<std::uint8_t, 8> other{};
  region.reregister(server.domain, other, Access::full, {.address = 0x1000});
  write("moved", {0x1000, 0x1234});
  EXPECT_EQ(text_of(other), "moved");
}

TEST_F(Api, ACqIsResizedWithItsCompletionsAndReportsOverrun) {
  CompletionQueue small(client.device, 1);
  ends = {QueuePair(client.domain, small), server.make_qp()};
  join(ends);
  const auto post = [&](std::uint64_t id) {
    ends.client_qp.post_send({.id = id, .opcode = Opcode::write});
    lan.run_for(1ms);
  };
  post(1);
  small.resize(2);
  post(2);
  EXPECT_THAT(client.events(), IsEmpty());
  post(3);
  EXPECT_THAT(client.events(), testing::Contains(Event{EventKind::cq_error, small.id()}));
  EXPECT_EQ(small.wait().id, 1);
  EXPECT_EQ(small.wait().id, 2);
}

TEST_F(Api, AnArmedCqNotifiesOnce) {
  const auto notification_after = [&](bool solicited) {
    ends.server_qp.post_receive({});
    run({.solicited = solicited});
    return server.device.take_notification();
  };
  server.cq.arm(true);
  EXPECT_EQ(notification_after(false), std::nullopt);
  EXPECT_EQ(notification_after(true), server.cq.id());
  EXPECT_EQ(notification_after(true), std::nullopt);
  server.cq.arm();
  EXPECT_EQ(notification_after(false), server.cq.id());
}

TEST_F(Api, SqdHoldsRequestsUntilRts) {
  ends.client_qp.modify({.state = QpState::sqd});
  EXPECT_THAT([&] { write("held", server.memory.remote()); }, fails_with("no completion"));
  EXPECT_THAT(client.events(), ElementsAre(Event{EventKind::send_queue_drained, ends.client_qp.number()}));
  ends.client_qp.modify({.state = QpState::rts});
  client.cq.wait();
  EXPECT_EQ(text_of(server.memory.bytes()), "held");
}

TEST_F(Api, MisuseNamesTheCauseAndTheWayOut) {
  Ends fresh = make_ends();
  EXPECT_THAT([&] { fresh.client_qp.post_send({}); }, fails_with("connect the QP first"));
  EXPECT_THAT([&] { Connection(ends.client_qp, server_ip, port); }, is_misuse("in use or not in INIT; connect a new"));
  EXPECT_THAT([&] { dial(fresh, {.retry_count = 8}); }, is_misuse("retry_count is 8, but must be from 0 to 7"));
  EXPECT_THAT([&] { QueuePair(client.domain, server.cq); }, is_misuse("must all belong to one device"));
  EXPECT_THAT([&] { client.make_qp({.number = ends.client_qp.number()}); }, is_misuse("is in use; choose another"));
  EXPECT_THAT([&] { CompletionQueue(client.device, 0); }, is_misuse("the CQ's depth is 0"));
  EXPECT_THAT([&] { MemoryRegion(client.domain, 8, Access::remote_write); }, is_misuse("add Access::local_write"));
  EXPECT_THAT([&] { client.memory.slice(65530, 7); }, is_misuse("length is 7, but must be from 0 to 6"));
  EXPECT_THAT([&] { client.memory.reregister(server.domain, {}, Access::none); }, is_misuse("register it there anew"));
  EXPECT_THAT([&] { ends.client_qp.attach(ip("239.1.2.3")); }, is_misuse("only a UD QP"));
}

TEST_F(Api, ARequestSurvivesBeingOfferedTheWrongQp) {
  Ends fresh = make_ends();
  dial(fresh);
  ConnectionRequest request = listener->next(1s);
  const auto accept = [&](QueuePair& qp) { return std::move(request).accept(qp); };
  QueuePair uc = server.make_qp({.type = QpType::uc});
  EXPECT_THAT([&] { accept(uc); }, is_misuse("QP is RC, and this one is UC; accept with"));
  EXPECT_THAT([&] { accept(fresh.client_qp); }, is_misuse("must belong to one device"));
  EXPECT_THAT([&] { accept(ends.server_qp); }, is_misuse("in use"));
  accept(fresh.server_qp).wait();
}

TEST_F(Api, AWaitThatCannotEndSaysSo) {
  EXPECT_FALSE(lan.run_until([] { return false; }, Duration::max()));
  EXPECT_THAT([&] { listener->next(); }, fails_with("nothing is left to happen"));
  client.device.set_progress({});
  EXPECT_THAT([&] { client.cq.wait(); }, testing::ThrowsMessage<std::logic_error>(HasSubstr("non-blocking calls")));
}

}  // namespace
}  // namespace uroce::test
