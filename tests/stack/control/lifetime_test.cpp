// Any object may be destroyed at any moment, as long as its device lives. The sanitizers judge these tests too.
#include <random>

#include "two_hosts.hpp"

namespace uroce::test {
namespace {

using Lifetime = TwoHostsTest;

TEST_F(Lifetime, ObjectsMayGoInAnyOrderWhileDataFlows) {
  std::mt19937 random(1);
  const std::size_t keys = server.device.key_count();
  for (int round = 0; round < 100; ++round) {
    std::vector<std::shared_ptr<void>> objects;
    const auto own = [&]<typename T>(T object) -> T& {
      objects.push_back(std::make_shared<T>(std::move(object)));
      return *static_cast<T*>(objects.back().get());
    };
    const auto& domain = own(ProtectionDomain(server.device));
    auto& srq = own(SharedReceiveQueue(domain, 1));
    auto& receiver = own(QueuePair(domain, own(CompletionQueue(server.device)), {.srq = &srq}));
    auto& sender = own(QueuePair(client.domain, own(CompletionQueue(client.device))));
    const auto& target = own(MemoryRegion(domain, 1 << 20, Access::full | Access::window_bind));
    const auto& source = own(MemoryRegion(client.domain, 1 << 20));
    auto& own_listener = own(Listener(server.device, port + 1));
    own(Connection(sender, server_ip, port + 1));
    own(own_listener.next(1s).accept(receiver)).wait();

    const WindowBinding binding =
        own(MemoryWindow(domain, WindowType::type2)).binding(target.whole(), Access::remote_read);
    receiver.post_send({.opcode = Opcode::bind_window, .binding = &binding});
    srq.post({.local = target.whole()});
    sender.post_send(
        {.opcode = Opcode::read, .local = source.slice(0, 1 << 17), .remote = {binding.address, binding.new_key}});
    sender.post_send({.local = source.whole()});

    std::ranges::shuffle(objects, random);
    for (; !objects.empty(); objects.pop_back()) lan.run_for(2us);
    sent.clear();
    ASSERT_TRUE(forgets_everything());
    ASSERT_EQ(server.device.qp_count() + client.device.qp_count(), 0);
    ASSERT_EQ(server.device.key_count(), keys);
  }
}

TEST(Handshake, EitherEndsQpOrConnectionMayGoAtAnyMoment) {
  using Destroy = void (*)(Ends&);
  const std::array<Destroy, 4> ways{[](Ends& ends) { ends.client.reset(); }, [](Ends& ends) { ends.server.reset(); },
                                    [](Ends& ends) { const QueuePair gone = std::move(ends.client_qp); },
                                    [](Ends& ends) { const QueuePair gone = std::move(ends.server_qp); }};
  for (const auto& [type, space] : {std::pair{QpType::rc, PortSpace::tcp}, {QpType::ud, PortSpace::udp}})
    for (std::size_t way = 0; way < ways.size(); ++way)
      for (Duration moment = 0us; moment < 8us; moment += 1us) {
        SCOPED_TRACE(testing::Message() << name_of(type) << ", way " << way << ", at " << moment.count() << " ns");
        TwoHosts hosts;
        hosts.listen_in(space);
        Ends ends = hosts.make_ends(type);
        hosts.dial(ends);
        // The server's objects exist only once it has accepted.
        if (way % 2 == 1 || moment > 3us) hosts.answer(ends);
        hosts.lan.run_for(moment > 3us ? moment - 4us : moment);
        ways[way](ends);
        EXPECT_TRUE(hosts.forgets_everything() || (type == QpType::ud && hosts.listener->poll()));
        for (const auto* end : {ends.client.get(), ends.server.get()})
          EXPECT_TRUE(end == nullptr || type == QpType::ud || end->state() == ConnectionState::closed);
        hosts.listener.reset();
        EXPECT_TRUE(hosts.forgets_everything());
      }
}

TEST_F(Lifetime, AnUnansweredRequestIsRejectedWithItselfOrItsListener) {
  Ends taken = make_ends();
  dial(taken);
  listener->next(1s);
  EXPECT_THAT([&] { taken.client->wait(); }, fails_with("reason 28"));

  Ends queued = make_ends();
  dial(queued);
  lan.run_for(1ms);
  listener.reset();
  EXPECT_THAT([&] { queued.client->wait(); }, fails_with("reason 28"));
}

TEST_F(Lifetime, ARequestOutlivesItsListener) {
  Ends ends = make_ends();
  dial(ends);
  ConnectionRequest request = listener->next(1s);
  listener.reset();
  const Connection accepted = std::move(request).accept(ends.server_qp);
  accepted.wait();
  EXPECT_TRUE(carries_data(ends));
}

TEST_F(Lifetime, AWithdrawnRequestIsNotOfferedAndCannotBeAccepted) {
  Ends ends = make_ends();
  dial(ends);
  lan.run_for(1ms);
  ends.client.reset();
  lan.run_for(1ms);
  EXPECT_FALSE(listener->poll());

  dial(ends);
  ConnectionRequest request = listener->next(1s);
  ends.client.reset();
  lan.run_for(1ms);
  EXPECT_THAT([&] { std::move(request).accept(ends.server_qp).wait(); },
              fails_with("192.0.2.2 withdrew its connection request"));
  EXPECT_EQ(ends.server_qp.state(), QpState::init);
}

TEST_F(Lifetime, AConnectionThatIsAssignedOverClosesAtOnce) {
  const Ends first = connect();
  Ends second = connect();
  *first.client = std::move(*second.client);
  lan.run_for(1ms);
  EXPECT_EQ(first.server->state(), ConnectionState::closed);
  EXPECT_TRUE(carries_data(second));
}

TEST_F(Lifetime, AQpThatFailsDuringTheHandshakeClosesTheConnection) {
  Ends ends = make_ends();
  dial(ends);
  answer(ends);
  ends.client_qp.modify({.state = QpState::error});
  EXPECT_THAT([&] { ends.client->wait(); }, fails_with("from ERR to RTR"));
  EXPECT_THAT([&] { ends.server->wait(); }, fails_with("withdrew"));
  EXPECT_TRUE(forgets_everything());
}

TEST_F(Lifetime, ARegionsKeyDiesWithIt) {
  Ends ends = connect();
  const RemoteAddress gone = MemoryRegion(server.domain, 8, Access::full).remote();
  ends.client_qp.post_send({.opcode = Opcode::write, .local = client.put("late"), .remote = gone});
  EXPECT_THAT([&] { client.cq.wait(); }, fails_with("REM_ACCESS_ERR"));
  EXPECT_THAT(server.device.take_drop().value_or(DropRecord{}).to_string(), HasSubstr("is not valid for this QP"));
}

}  // namespace
}  // namespace uroce::test
