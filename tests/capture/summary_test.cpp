#include <uroce/inspect/dissection.hpp>
#include <uroce/inspect/summary.hpp>
#include <uroce/wire/cm_message.hpp>

#include "support/frames.hpp"

namespace uroce::test {
namespace {

namespace op = wire::op;

std::string summary_of(wire::Headers headers, std::size_t payload_bytes = 0, const Path& path = ipv4_path()) {
  headers.psn = Psn(7);
  return inspect::summarise(parsed(wire::make_frame(path, headers, counting_bytes(payload_bytes))));
}

Buffer cm_frame(const wire::CmMessage& message) {
  return wire::make_frame(ipv4_path(), {.opcode = 0x64, .dest_qp = wire::cm_qp}, wire::encode_cm(message));
}

std::string cm_summary_of(const wire::CmMessage& message) { return inspect::summarise(parsed(cm_frame(message))); }

TEST(Summary, ShowsWhatARequestAsksFor) {
  EXPECT_EQ(summary_of({.opcode = op::send_only, .solicited = true}, 1), "RC SEND Only, PSN 7, 1 byte, solicited");
  EXPECT_EQ(summary_of({.opcode = op::write_first, .length = 4096}, 1024), "RC WRITE First, PSN 7, 1024 of 4096 bytes");
  EXPECT_EQ(summary_of({.opcode = op::write_only_immediate, .length = 8, .immediate = 0xAB}, 8),
            "RC WRITE Only + immediate, PSN 7, 8 bytes, immediate 0xab");
  EXPECT_EQ(summary_of({.opcode = op::read_request, .length = 64}), "RC READ Request, PSN 7, for 64 bytes");
  EXPECT_EQ(summary_of({.opcode = op::compare_swap, .operand = 2, .compare = 1}),
            "RC Compare and Swap, PSN 7, compare 1, swap 2");
  EXPECT_EQ(summary_of({.opcode = op::fetch_add, .operand = 2}), "RC Fetch and Add, PSN 7, add 2");
  EXPECT_EQ(summary_of({.opcode = op::send_only_invalidate, .rkey = 0x42}),
            "RC SEND Only + invalidate, PSN 7, 0 bytes, R_Key 0x42");
  EXPECT_EQ(summary_of({.opcode = op::flush, .flush = wire::flush_whole_region}), "RC FLUSH, PSN 7, whole region");
  EXPECT_EQ(summary_of({.opcode = 0x64, .source_qp = 0x11}, 4), "UD SEND Only, PSN 7, 4 bytes, from QP 0x11");
}

TEST(Summary, TellsAcksFromNaks) {
  const auto of = [](wire::Syndrome syndrome) { return summary_of({.opcode = op::ack, .syndrome = syndrome}); };
  EXPECT_EQ(of(wire::Syndrome::ack()), "RC ACK, PSN 7");
  EXPECT_EQ(of(wire::Syndrome::ack(5)), "RC ACK, 6 credits, PSN 7");
  EXPECT_EQ(of(wire::Syndrome::rnr(0)), "RC RNR NAK, wait 655.36 ms, PSN 7");
  EXPECT_EQ(of(wire::Syndrome::nak(wire::Nak::sequence)), "RC NAK, sequence error, PSN 7");
  EXPECT_EQ(of(wire::Syndrome(0x7F)), "RC reserved syndrome 0x7f, PSN 7");
  EXPECT_EQ(summary_of({.opcode = op::atomic_ack, .operand = 9}), "RC Atomic ACK, PSN 7, original value 9");
}

TEST(Summary, NamesCongestion) {
  Path marked = ipv6_path();
  marked.traffic_class = wire::ecn_congested;
  EXPECT_EQ(summary_of({.opcode = op::send_last}, 4, marked), "RC SEND Last, PSN 7, 4 bytes, CE mark");
  EXPECT_EQ(summary_of({.opcode = op::cnp}, 16), "CNP, congestion notification");
}

TEST(Summary, NamesCmMessages) {
  using wire::CmKind;
  EXPECT_EQ(cm_summary_of({.service_id = wire::service_id(PortSpace::tcp, 7174), .qp = 0x11, .psn = 5, .mtu_code = 3}),
            "CM REQ, port 7174, RC QP 0x11, MTU 1024, expects PSN 5");
  EXPECT_EQ(cm_summary_of({.kind = CmKind::rej, .reason = 8}), "CM REJ, nothing listens on that port (reason 8)");
  EXPECT_EQ(cm_summary_of({.kind = CmKind::mra, .timeout = 20}), "CM MRA, wait 4.29 s");
  EXPECT_EQ(cm_summary_of({.kind = CmKind::sidr_rep, .reason = 2}), "CM SIDR_REP, refused (status 2)");
  EXPECT_EQ(cm_summary_of({.kind = CmKind::rtu}), "CM RTU");
}

TEST(Dissection, SaysOnlyWhatASnapLengthKept) {
  const Buffer frame = wire::make_frame(ipv4_path(), {.opcode = op::write_first, .length = 512}, counting_bytes(256));
  for (std::size_t kept = 0; kept < frame.size(); ++kept) {
    const Buffer captured = copy_of(Bytes(frame).first(kept));
    const inspect::Dissection dissection(captured, frame.size());
    ASSERT_EQ(dissection.is_roce(), kept >= 38);
    if (!dissection.is_roce()) continue;
    EXPECT_TRUE(dissection.cut());
    EXPECT_FALSE(dissection.fault());
    EXPECT_EQ(dissection.icrc(), inspect::IcrcVerdict::not_checked);
    const char* with_bth = kept < 70 ? "RC WRITE First, PSN 0" : "RC WRITE First, PSN 0, 256 of 512 bytes";
    EXPECT_EQ(dissection.summary(), kept < 54 ? "RoCE with no readable BTH" : with_bth);
  }
}

TEST(Dissection, DoesNotGuessAtACutCmMessage) {
  const Buffer frame = cm_frame({.kind = wire::CmKind::rep, .qp = 0x11});
  EXPECT_EQ(inspect::Dissection(Bytes(frame).first(96), frame.size()).summary(), "UD SEND Only, PSN 0");
}

TEST(Dissection, ChecksAPacketThatLostOnlyEthernetsPadding) {
  const Buffer frame = wire::make_frame(ipv4_path(), {.opcode = op::send_only});
  EXPECT_EQ(inspect::Dissection(Bytes(frame).first(58), frame.size()).icrc(), inspect::IcrcVerdict::good);
}

}  // namespace
}  // namespace uroce::test
