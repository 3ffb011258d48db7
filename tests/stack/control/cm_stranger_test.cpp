// The connection manager facing peers that are not uroce: Soft-RoCE's captured frames, and wrong or hostile ones.
#include <uroce/control/neighbours.hpp>
#include <uroce/inspect/capture_reader.hpp>
#include <uroce/wire/neighbour_message.hpp>

#include "two_hosts.hpp"

namespace uroce::test {
namespace {

std::vector<FrameBytes> softroce_frames(const std::string& name) {
  inspect::CaptureReader reader(UROCE_FIXTURES "/softroce/" + name + ".pcap");
  std::vector<FrameBytes> frames;
  while (const auto frame = reader.next()) frames.emplace_back(frame->bytes.begin(), frame->bytes.end());
  return frames;
}

CmMessage message_in(Bytes frame) {
  const auto message = cm_in(frame);
  if (!message) throw std::runtime_error("the frame holds no CM message");
  return *message;
}

/// The server has the addresses and port of the captures' server.
using SoftRoce = TwoHostsTest;

TEST_F(SoftRoce, ItsReqIsAcceptedAndAnsweredAsLinuxAnsweredIt) {
  lan.fate = [&](FrameBytes& frame) {
    sent.push_back(frame);
    return 0;
  };
  for (const auto& [name, peer] : {std::pair{"cm_rping", "192.0.2.2"}, {"cm_rping_ipv6", "2001:db8::2"}}) {
    const auto frames = softroce_frames(name);
    const CmMessage theirs = message_in(frames[1]);
    listener.reset();
    listener = std::make_unique<Listener>(server.device, static_cast<std::uint16_t>(message_in(frames[0]).service_id));
    sent.clear();
    lan.inject(frames[0]);
    ConnectionRequest request = listener->next(1s);
    EXPECT_EQ(request.peer(), ip(peer));
    QueuePair qp = server.make_qp({.number = theirs.qp});
    const Connection connection = std::move(request).accept(qp);
    lan.run_for(1ms);

    const CmMessage ours = message_in(sent.back());
    const auto terms = [](const CmMessage& rep) {
      return std::tuple(rep.kind, rep.transaction, rep.remote_id, rep.qp, rep.responder_resources, rep.initiator_depth,
                        rep.rnr_retry, rep.guid);
    };
    EXPECT_EQ(terms(ours), terms(theirs));
    FrameBytes rtu = frames[2];
    tamper(rtu, [&](MutableBytes mad) { store_be32(&mad[28], ours.local_id); });
    lan.inject(rtu);
    connection.wait();

    // Our first request has the QP, PSN and UDP port that Linux's had.
    qp.post_send({});
    lan.run_for(1ms);
    const auto addressing = [](Bytes frame) {
      wire::Packet packet;
      wire::parse_frame(frame, packet);
      return std::tuple(packet.ip.source, packet.headers.dest_qp, packet.headers.psn, packet.udp_source_port);
    };
    EXPECT_EQ(addressing(sent.back()), addressing(frames[5]));
  }
}

TEST_F(SoftRoce, ItsSidrReqAndItsReqToNobodyGetLinuxsAnswersByteForByte) {
  const auto mad_of = [](Bytes frame) {
    return FrameBytes(frame.end() - wire::icrc_bytes - wire::mad_bytes, frame.end() - wire::icrc_bytes);
  };
  listen_in(PortSpace::udp);
  const auto sidr = softroce_frames("cm_sidr");
  lan.inject(sidr[0]);
  QueuePair qp = server.make_qp({.type = QpType::ud, .number = 0x1C});
  listener->next(1s).accept(qp).wait();
  EXPECT_EQ(mad_of(sent.at(0)), mad_of(sidr[1]));

  const auto rejection = softroce_frames("cm_reject");
  lan.inject(rejection[0]);
  lan.run_for(1ms);
  EXPECT_EQ(mad_of(sent.at(1)), mad_of(rejection[1]));
}

/// The test plays a third host, at 192.0.2.9.
struct Stranger : TwoHostsTest {
  CmMessage req(std::uint32_t id = 1) const { return cm_request(path, PortSpace::tcp, port, id, 0x100 + id); }

  std::vector<CmMessage> answers_to(const CmMessage& message) {
    sent.clear();
    lan.inject(cm_frame(path, message));
    lan.run_for(1ms);
    return take_messages();
  }

  /// Makes the server connect to the stranger, and returns its REQ.
  CmMessage be_dialled(QueuePair& qp) {
    dialled = std::make_unique<Connection>(qp, path.source, port);
    lan.run_for(1ms);
    lan.inject(wire::make_neighbour_answer({false, server_ip, mac(1), path.source}, path.source_mac, {}));
    sent.clear();
    lan.run_for(1ms);
    return take_messages().at(0);
  }

  Path path{.source_mac = mac(9), .destination_mac = mac(1), .source = ip("192.0.2.9"), .destination = server_ip};
  std::unique_ptr<Connection> dialled;
};

auto is_rej(int reason) {
  return AllOf(testing::Field(&CmMessage::kind, CmKind::rej), testing::Field(&CmMessage::reason, reason));
}

TEST_F(Stranger, EachWrongFieldOfAReqHasItsReason) {
  const std::vector<std::pair<int, std::function<void(CmMessage&)>>> cases{
      {8, [](CmMessage& wrong) { ++wrong.service_id; }},
      {9, [](CmMessage& wrong) { wrong.transport = 3; }},
      {12, [](CmMessage& wrong) { wrong.pkey = 0x8001; }},
      {12, [](CmMessage& wrong) { wrong.sender_gid = ip("192.0.2.8"); }},
      {12, [](CmMessage& wrong) { wrong.receiver_gid = {}; }},
      {26, [](CmMessage& wrong) { wrong.mtu_code = 0; }},
      {26, [](CmMessage& wrong) { wrong.mtu_code = 15; }},
      {28, [](CmMessage& wrong) { wrong.transport = 1; }},
      {28, [](CmMessage& wrong) { wrong.qp = 1; }},
      {28, [](CmMessage& wrong) { wrong.qp = 0xFFFFFF; }},
      {28, [](CmMessage& wrong) { wrong.private_data = {}; }},
      {28, [](CmMessage& wrong) { wrong.private_data = wire::CmIpHeader{{}, ip("192.0.2.7")}.followed_by({}); }},
  };
  for (const auto& [reason, spoil] : cases) {
    CmMessage wrong = req();
    spoil(wrong);
    EXPECT_THAT(answers_to(wrong), ElementsAre(is_rej(reason)));
  }
  EXPECT_EQ(server.connection_count(), 0);
}

TEST_F(Stranger, WhatIsNoCmMessageIsCountedAndNotAnswered) {
  const auto good = wire::encode_cm(req());
  for (const std::size_t at : {0, 1, 2, 3, 16, 17}) {
    auto mad = good;
    mad[at] ^= 0x40;
    lan.inject(wire::make_frame(path, cm_headers, mad));
  }
  for (const std::size_t size : {0, 23, 255}) lan.inject(wire::make_frame(path, cm_headers, Bytes(good).first(size)));
  lan.inject(wire::make_frame(path, {.opcode = wire::cm_opcode, .dest_qp = 1, .qkey = 5}, good));
  lan.inject(wire::make_frame(path, {.opcode = wire::op::send_only, .dest_qp = 1}, good));
  lan.run_for(1ms);
  EXPECT_THAT(sent, IsEmpty());
  EXPECT_EQ(server.device.counters().dropped(Drop::bad_mad), 9);
  EXPECT_EQ(server.device.counters().dropped(Drop::wrong_qkey), 1);
  EXPECT_EQ(server.device.counters().dropped(Drop::wrong_transport), 1);
  EXPECT_THAT(server.device.take_drop().value_or(DropRecord{}).to_string(), HasSubstr("0x410702030010"));
}

TEST_F(Stranger, OnlyADreqIsAnsweredForAnUnknownConnection) {
  for (const CmKind kind : {CmKind::mra, CmKind::rej, CmKind::rep, CmKind::rtu, CmKind::drep, CmKind::sidr_rep})
    EXPECT_THAT(answers_to({.kind = kind, .local_id = 1, .remote_id = 2}), IsEmpty());
  const CmMessage drep = answers_to({.kind = CmKind::dreq, .transaction = 7, .local_id = 1, .remote_id = 2}).at(0);
  EXPECT_EQ(std::tuple(drep.kind, drep.transaction, drep.local_id, drep.remote_id),
            std::tuple(CmKind::drep, 7U, 2U, 1U));
}

TEST_F(Stranger, ADreqMustMatchTheAddressBothIdsAndTheQp) {
  const Ends ends = connect();
  const CmMessage rep = take_messages().at(1);
  const CmMessage dreq{.kind = CmKind::dreq, .local_id = rep.remote_id, .remote_id = rep.local_id, .qp = rep.qp};
  answers_to(dreq);
  path.source = ip("192.0.2.2");
  for (const auto field : {&CmMessage::local_id, &CmMessage::remote_id, &CmMessage::qp}) {
    CmMessage wrong = dreq;
    ++(wrong.*field);
    answers_to(wrong);
  }
  EXPECT_EQ(ends.server->state(), ConnectionState::established);
  answers_to(dreq);
  EXPECT_EQ(ends.server->state(), ConnectionState::closed);
}

TEST_F(Stranger, ARepThatNamesNoUsableQpIsRejected) {
  for (const std::uint32_t number : {0U, 1U, 0xFFFFFFU}) {
    QueuePair qp = server.make_qp();
    const CmMessage asked = be_dialled(qp);
    EXPECT_THAT(answers_to({.kind = CmKind::rep, .local_id = 5, .remote_id = asked.local_id, .qp = number}),
                ElementsAre(is_rej(28)));
    EXPECT_THAT(dialled->error(), HasSubstr("cannot use the answer of 192.0.2.9: its QP number is"));
    EXPECT_EQ(qp.state(), QpState::init);
    lan.run_for(control::Neighbours::lifetime);
  }
}

TEST_F(Stranger, APeerThatRefusesEveryMtuIsAskedWithEachOnce) {
  QueuePair qp = server.make_qp();
  std::vector<int> codes;
  for (std::vector asked{be_dialled(qp)}; !asked.empty() && codes.size() < 9;) {
    codes.push_back(asked[0].mtu_code);
    asked = answers_to({.kind = CmKind::rej, .remote_id = asked[0].local_id, .reason = 26});
  }
  EXPECT_THAT(codes, ElementsAre(5, 4, 3, 2, 1));
  EXPECT_THAT(dialled->error(), HasSubstr("path MTU too large"));
}

TEST_F(Stranger, EndlessMrasDoNotHoldAConnectionForEver) {
  QueuePair qp = server.make_qp();
  const CmMessage asked = be_dialled(qp);
  while (dialled->state() == ConnectionState::connecting && lan.now() < 100s) {
    answers_to({.kind = CmKind::mra, .remote_id = asked.local_id, .timeout = 31});
    lan.run_for(200ms);
  }
  EXPECT_NEAR(to_seconds(lan.now()), 60, 1);
}

struct Flood : Stranger {
  /// Sends 64 frames at a time, and checks that `ends` still works in between.
  void flood(Ends& ends, std::uint32_t count, const std::function<FrameBytes(std::uint32_t)>& make_frame) {
    for (std::uint32_t number = 1; number <= count; ++number) {
      lan.inject(make_frame(number));
      if (number % 64 != 0) continue;
      ASSERT_TRUE(carries_data(ends));
      most_connections = std::max(most_connections, server.connection_count());
      sent.clear();
    }
    EXPECT_EQ(server.device.counters().retransmitted_packets + client.device.counters().retransmitted_packets, 0);
  }

  std::size_t most_connections = 0;
};

TEST_F(Flood, OfRequestsThatNobodyTakesFillsOnlyTheBacklog) {
  Ends ends = connect();
  flood(ends, 2048, [&](std::uint32_t id) { return cm_frame(path, req(id)); });
  EXPECT_EQ(most_connections, 1 + 128);
  lan.run_for(Cm::application_timeout + 2 * Cm::time_wait);
  EXPECT_EQ(server.connection_count(), 1);
  EXPECT_FALSE(listener->poll());
  Ends later = connect();
  EXPECT_TRUE(carries_data(later));
}

TEST_F(Flood, OfRequestsThatAreRejectedFillsOnlyTimeWait) {
  Ends ends = connect();
  server.node.step = [&](Time) {
    while (listener->poll()) {
    }
    return never;
  };
  flood(ends, Cm::max_in_time_wait + 1024, [&](std::uint32_t id) { return cm_frame(path, req(id)); });
  EXPECT_GT(most_connections, Cm::max_in_time_wait);
  EXPECT_LE(most_connections, Cm::max_in_time_wait + 1 + 128);
  EXPECT_LE(server.node.plane.outbox().frames.size(), control::Outbox::max_frames);
}

TEST_F(Flood, OfUnknownNeighboursIsNotRemembered) {
  Ends ends = connect();
  const auto neighbour = [](std::uint32_t number) {
    IpAddress address = ip("2001:db8::1:0");
    store_be16(&address.bytes[14], number);
    return address;
  };
  flood(ends, 1024, [&](std::uint32_t number) {
    return wire::make_neighbour_question({false, neighbour(number), mac(9), ip("2001:db8::1")}, {});
  });
  for (const std::uint32_t number : {1, 1024})
    EXPECT_THAT([&] { PathLookup(server.device, neighbour(number)).wait(); }, fails_with("no answer"));
}

TEST(NeighbourTable, RefusesLookupsBeyondItsSizeUntilOthersHaveEnded) {
  control::Outbox outbox;
  control::Neighbours neighbours({.subnets = {Subnet::parse("2001:db8::1/64")}}, 0, outbox);
  IpAddress address = ip("2001:db8::1:0");
  for (std::size_t number = 0; number < control::Neighbours::max_entries; ++number) {
    store_be16(&address.bytes[14], number);
    ASSERT_NE(neighbours.find(address, 0s).ask_again, never);
  }
  EXPECT_EQ(outbox.frames.size(), control::Outbox::max_frames);
  EXPECT_EQ(neighbours.find(ip("2001:db8::2"), 1s).failure, control::Failure::too_many);
  EXPECT_EQ(neighbours.find(ip("2001:db8::2"), 5s).failure, control::Failure::none);
}

}  // namespace
}  // namespace uroce::test
