// Frames that one Soft-RoCE host sent to another, given to our engine in the other's place.

#include <uroce/inspect/capture_reader.hpp>

#include "story.hpp"

namespace uroce::test {
namespace {

class Replay : public Story {
 protected:
  /// Loads a capture, and sets up a QP and a region like the server's. The first frame is the client's.
  void open(const std::string& name, std::uint32_t path_mtu = 1024) {
    requests.clear();
    answers.clear();
    inspect::CaptureReader reader(UROCE_FIXTURES "/softroce/" + name + ".pcap");
    while (const auto frame = reader.next()) {
      Seen seen({frame->bytes.begin(), frame->bytes.end()});
      const bool from_client = requests.empty() || seen.path.source == requests[0].path.source;
      if (from_client != seen.info().is_response()) (from_client ? requests : answers).push_back(std::move(seen));
    }
    const Seen& first = requests.at(0);
    type = static_cast<QpType>(wire::service_of(first.opcode));
    attributes.path = reversed(first.path);
    attributes.path_mtu = path_mtu;
    attributes.receive_psn = first.psn;
    attributes.dest_qp = answers.empty() ? peer_qp : answers[0].dest_qp;
    attributes.max_dest_rd_atomic = 16;
    link.address = attributes.path.source_mac;
    const auto keyed = std::ranges::find_if(requests, [](const Seen& request) { return request.rkey != 0; });
    if (keyed != requests.end()) region_options = {.address = keyed->address & ~0xFFFULL, .key = keyed->rkey};
  }

  void start_as_server(std::uint32_t receives = 8, std::uint32_t receive_bytes = 4096) {
    start();
    node->engine.destroy_qp(*qp);
    qp = &node->create_qp(requests[0].dest_qp, type);
    node->bring_up(*qp, attributes);
    post_receives(receives, receive_bytes);
  }

  /// Puts what the server's memory must have held, going by its answers, into ours.
  void load_memory_for(const Seen& request) {
    std::size_t offset = request.address - here().address;
    for (const Seen& answer : answers) {
      const std::int32_t index = answer.psn - request.psn;
      if (request.info().atomic_eth != 0 && index == 0) region->set_word(offset, answer.operand);
      if (request.opcode == op::read_request && index >= 0 && index * attributes.path_mtu < request.length)
        region->write(offset + index * attributes.path_mtu, answer.payload);
    }
  }

  /// Soft-RoCE gives no credit count and clears MigReq; all else must be the same.
  void expect_the_same_answers() {
    const std::vector<Seen> ours = sent();
    ASSERT_THAT(ours, SizeIs(answers.size()));
    const auto essence = [](const Seen& seen) {
      const bool positive = seen.syndrome.kind() == Syndrome::Kind::ack;
      return std::tuple(seen.opcode, seen.dest_qp, seen.psn.value(), seen.msn, positive ? 0 : seen.syndrome.value(),
                        seen.operand, seen.payload, seen.path.vlan.id, seen.path.destination.to_string());
    };
    for (std::size_t i = 0; i < ours.size(); ++i) EXPECT_EQ(essence(ours[i]), essence(answers[i]));
  }

  void replay() {
    for (const Seen& request : requests) receive_frame(request.frame);
  }

  std::vector<Seen> requests;
  std::vector<Seen> answers;
};

TEST_F(Replay, AnswersAsSoftRoceDid) {
  for (const std::string name :
       {"rc_send", "rc_send_ipv6", "rc_send_vlan", "rc_write", "rc_immediate", "rc_psn_wrap", "rc_zero_length"}) {
    SCOPED_TRACE(name);
    open(name, name == "rc_write" ? 4096 : 1024);
    start_as_server();
    replay();
    expect_the_same_answers();
    EXPECT_THAT(drops(), IsEmpty());
  }
}

TEST_F(Replay, AnswersReadsAndAtomicsAsSoftRoceDid) {
  for (const std::string name : {"rc_read", "rc_fetch_add", "rc_compare_swap"}) {
    SCOPED_TRACE(name);
    open(name);
    start_as_server();
    for (const Seen& request : requests) load_memory_for(request);
    replay();
    expect_the_same_answers();
  }
}

TEST_F(Replay, DeliversEachMessageOfEveryTransport) {
  for (const std::string name : {"rc_send", "uc_send", "ud_send", "ud_send_ipv6"}) {
    SCOPED_TRACE(name);
    open(name);
    start_as_server();
    replay();
    const std::size_t header = type == QpType::ud ? datagram_header_bytes : 0;
    ByteVector message;
    for (const Seen& request : requests) {
      if (request.info().first && !message.empty()) break;
      std::ranges::copy(request.payload, std::back_inserter(message));
    }
    const std::vector<Completion> done = completions();
    ASSERT_THAT(done, ElementsAre(Completes(1), Completes(2)));
    EXPECT_EQ(done[0].byte_length, header + message.size());
    EXPECT_EQ(region->read(header, message.size()), message);
  }
}

TEST_F(Replay, IsNotReadyAsSoftRoceWas) {
  open("rc_rnr");
  attributes.min_rnr_timer = 30;
  start_as_server(0);
  replay();
  expect_the_same_answers();
}

TEST_F(Replay, NaksAGapAsSoftRoceDid) {
  open("rc_sequence_nak");
  attributes.receive_psn = Psn(0xFF);
  start_as_server();
  replay();
  expect_the_same_answers();
}

TEST_F(Replay, RefusesAKeyAsSoftRoceDid) {
  open("rc_bad_rkey");
  region_options.key.reset();
  start_as_server();
  replay();
  expect_the_same_answers();
}

TEST_F(Replay, CallsATooSmallReceiveAnInvalidRequestWhereSoftRoceDoesNot) {
  open("rc_recv_too_small");
  start_as_server(1, 32);
  replay();
  EXPECT_THAT(answers, ElementsAre(IsNak(0x100, Nak::remote_operation)));
  EXPECT_THAT(sent(), ElementsAre(IsNak(0x100, Nak::invalid_request)));
}

}  // namespace
}  // namespace uroce::test
