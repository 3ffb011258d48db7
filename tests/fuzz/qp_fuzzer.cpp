// Two live QPs. The input plays both applications and the network between them, which loses, repeats, reorders,
// alters and forges frames and repairs their ICRCs. Starting from real traffic takes it deep into a connection.
#include "qp_user.hpp"

namespace uroce::fuzz {
namespace {

using test::ByteVector;

void change_a_field(Choices& in, const QpUser& victim, wire::Headers& headers, ByteVector& payload, Path& path) {
  switch (in.below(12)) {
    case 0:
      headers.opcode = in.rarely() ? in.byte() : wire::opcode_in(wire::service_of(headers.opcode), in.below(32));
      break;
    case 1:
      headers.psn = Psn(in.near(headers.psn.value()));
      break;
    case 2:
      headers.syndrome = wire::Syndrome(in.byte());
      break;
    case 3:
      headers.address = in.near(QpUser::base_address);
      break;
    case 4:
      headers.rkey = victim.any_key(in);
      break;
    case 5:
      headers.length = in.near(headers.length);
      break;
    case 6:
      if (!payload.empty() && in.flag())
        payload[in.below(payload.size())] = in.byte();
      else
        payload.resize(std::min<std::uint64_t>(in.near(payload.size()), wire::max_path_mtu));
      break;
    case 7:
      headers.ack_request = !headers.ack_request;
      break;
    case 8:
      headers.flush = in.byte();
      break;
    case 9:
      path.traffic_class |= wire::ecn_congested;
      break;
    case 10:
      headers.source_qp = QpUser::any_srq(in);
      break;
    default:
      headers.psn = headers.psn + 1;
  }
}

/// A frame that does not parse stays as it is.
void alter_fields(Choices& in, const QpUser& victim, ByteVector& frame) {
  wire::Packet packet;
  if (wire::parse_frame(frame, packet)) return;
  Path path = test::reversed(victim.attributes.path);
  path.destination = packet.ip.destination;
  if (path.destination.is_v4() != path.source.is_v4()) return;
  ByteVector payload(packet.payload.begin(), packet.payload.end());
  for (std::uint32_t count = 1 + in.below(4); count > 0; --count)
    change_a_field(in, victim, packet.headers, payload, path);
  if (!packet.headers.info().has_payload) payload.clear();
  frame = wire::make_frame(path, packet.headers, payload);
}

void alter_bytes(Choices& in, ByteVector& frame) {
  const std::size_t at = in.below(std::min<std::size_t>(frame.size(), 128));
  frame[at] ^= in.byte();
  if (in.rarely()) frame.resize(at + 1);
  wire::Packet packet;
  if (wire::parse_frame(frame, packet) || in.rarely()) return;
  std::uint8_t* covered = &frame[packet.covered.data() - frame.data()];
  if (packet.encapsulation == wire::Encapsulation::ipv4) wire::update_ipv4_checksum(covered);
  for (std::size_t i = 0, icrc = packet.expected_icrc(); i < wire::icrc_bytes; ++i)
    covered[packet.covered.size() + i] = icrc >> (8 * i);
}

void check_sent(Bytes frame) {
  wire::Packet packet;
  require(!wire::parse_frame(frame, packet) && packet.icrc == packet.expected_icrc(), "a sent frame is well formed");
  static const ByteVector secrets(8, QpUser::secret);
  require(packet.payload.empty() ||
              memmem(packet.payload.data(), packet.payload.size(), secrets.data(), secrets.size()) == nullptr,
          "another domain's memory is not sent");
}

class Session {
 public:
  explicit Session(Choices& in) : in_(in) {
    QpType type = in.pick(
        {QpType::rc, QpType::rc, QpType::rc, QpType::uc, QpType::ud, QpType::xrc_initiator, QpType::mrc, QpType::mrc});
    const EngineSettings settings{.qp_window_bytes = in.pick({1U << 20, 1U, 16U << 10}),
                                  .link_window_bytes = in.pick({2U << 20, 1U})};
    QpAttributes attributes = any_attributes();
    // MRC refuses RoCE v1, which has no UDP port to spray by.
    if (type == QpType::mrc && attributes.path.version == RoceVersion::v1) type = QpType::rc;
    for (std::size_t side = 0; side < 2; ++side) {
      static std::array<test::ScriptedLink, 2> links;  // their buffers take longer to make than most inputs to run
      End& end = ends_[side];
      end.link = &links[side];
      end.link->address = attributes.path.source_mac;
      end.link->groups.clear();
      end.user = std::make_unique<QpUser>(*end.link, type, attributes, settings, in);
      attributes.path = test::reversed(attributes.path);
      type = peer_type_of(type);
      if (in.rarely()) attributes.state = QpState::rtr;
    }
  }

  void run() {
    while (!in_.exhausted()) step();
    for (End& end : ends_) {
      end.user->close();
      end.link->full = false;
      poll(end);
    }
    check_that_a_new_connection_works();
  }

 private:
  struct End {
    test::ScriptedLink* link = nullptr;
    std::unique_ptr<QpUser> user;
    /// Frames on their way to this end, and the last that set out.
    std::deque<ByteVector> coming;
    ByteVector latest;
    Time due = never;
  };

  QpAttributes any_attributes() {
    QpAttributes attributes = test::usual_attributes();
    attributes.path = in_.pick({test::ipv4_path(), test::ipv6_path(), test::ipv6_path(RoceVersion::v1)});
    if (in_.flag()) attributes.path.vlan = {100, 3};
    attributes.dest_qp = QpUser::qp_number;
    attributes.path_mtu = in_.pick({256, 1024, 4096});
    attributes.send_psn = attributes.receive_psn = Psn(in_.pick({0, 0xFFFFFD}));
    attributes.max_rd_atomic = in_.pick({4, 1, 2, 0});
    attributes.max_dest_rd_atomic = in_.pick({4, 1, 2, 0});
    attributes.timeout = in_.pick({10, 1, 0, 31});
    attributes.retry_count = in_.pick({7, 1, 0});
    attributes.rnr_retry = in_.pick({7, 1, 0});
    const std::uint32_t recovery = in_.below(4);
    attributes.adaptive_retransmit = recovery % 2 == 1;
    attributes.recovery = recovery >= 2 ? Recovery::selective : Recovery::go_back_n;
    return attributes;
  }

  End& other(const End& end) { return ends_[&end == ends_.data() ? 1 : 0]; }

  void step() {
    const std::uint8_t choice = in_.byte();
    End& end = ends_[choice & 1];
    switch ((choice >> 1) % 12) {
      case 0:
      case 1:
        end.user->post_send(in_, *other(end).user);
        break;
      case 2:
        end.user->post_receive(in_);
        break;
      case 3:
        end.user->administer(in_);
        break;
      case 4:
        poll(end);
        break;
      case 5:
        deliver(end, 1);
        break;
      case 6:
        poll(other(end));
        deliver(end, end.coming.size());
        break;
      case 7:
        pass_time();
        break;
      case 8:
        end.link->full = !end.link->full;
        break;
      default:
        interfere(end);
    }
  }

  void interfere(End& end) {
    std::deque<ByteVector>& coming = end.coming;
    if (coming.empty() && end.latest.empty()) return;
    if (coming.empty()) coming.push_back(end.latest);
    const auto frame = coming.begin() + in_.below(coming.size());
    switch (in_.below(6)) {
      case 0:
        coming.erase(frame);
        break;
      case 1:
        coming.push_back(*frame);
        break;
      case 2:
        std::swap(*frame, coming.back());
        break;
      case 3:
        alter_bytes(in_, *frame);
        break;
      default:
        alter_fields(in_, *end.user, *frame);
        end.latest = *frame;
    }
  }

  void deliver(End& end, std::size_t count) {
    for (; count > 0 && !end.coming.empty(); --count, end.coming.pop_front())
      end.link->arriving.push_back(std::move(end.coming.front()));
    poll(end);
  }

  void pass_time() {
    const Time due = std::min(ends_[0].due, ends_[1].due);
    now_ = due == never ? now_ + std::chrono::microseconds(30) : due;
    for (End& end : ends_) poll(end);
  }

  void poll(End& end) {
    int polls = 0;
    while ((end.due = end.user->node.engine.poll(now_)) <= now_) require(++polls < 1000, "an engine comes to rest");
    end.user->take_completions();
    End& peer = other(end);
    for (ByteVector& frame : std::exchange(end.link->sent, {})) {
      check_sent(frame);
      if (peer.coming.size() < 128) peer.coming.push_back(std::move(frame));
    }
    if (!peer.coming.empty()) peer.latest = peer.coming.back();
  }

  /// It would not if a QP had kept a share of the link's flight budget, or left the scheduler in disorder.
  void check_that_a_new_connection_works() {
    for (End& end : ends_) {
      test::Node& node = end.user->node;
      node.cq = std::make_shared<transport::Cq>(node.environment(), 2, 1);
      QpAttributes attributes = test::usual_attributes();
      attributes.path = end.user->attributes.path;
      attributes.dest_qp = QpUser::qp_number;
      test::Qp& qp = node.create_qp(QpUser::qp_number, QpType::rc, {.send_depth = 1, .receive_depth = 0});
      node.bring_up(qp, attributes);
      node.engine.post(qp, {.opcode = Opcode::write});
      end.link->arriving.clear();
    }
    for (int turn = 0; turn < 4; ++turn) {
      End& end = ends_[turn % 2];
      end.user->node.engine.poll(now_);
      for (ByteVector& frame : std::exchange(end.link->sent, {})) other(end).link->arriving.push_back(std::move(frame));
    }
    for (End& end : ends_) {
      const std::vector<Completion> done = end.user->node.completions();
      require(done.size() == 1 && done[0].ok(), "a new connection works afterwards");
      end.link->arriving.clear();
    }
  }

  Choices& in_;
  std::array<End, 2> ends_;
  Time now_ = std::chrono::seconds(1);
};

}  // namespace
}  // namespace uroce::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  uroce::fuzz::Choices choices({data, size});
  uroce::fuzz::Session(choices).run();
  return 0;
}
