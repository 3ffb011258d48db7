// A script of frames, waits and API calls against a live device with listeners and connections. An input that starts
// with '{' is instead a message on a benchmark's control connection.
#include <uroce/api/uroce.hpp>
#include <uroce/base/text.hpp>
#include <uroce/bench/message.hpp>
#include <uroce/flows/endpoint_factory.hpp>
#include <uroce/wire/neighbour_message.hpp>

#include "fuzzer.hpp"
#include "support/cm_frames.hpp"

namespace uroce::fuzz {
namespace {

using test::FrameBytes;
using wire::CmKind;

constexpr std::uint16_t listening_port = 7;
constexpr std::array port_spaces{PortSpace::tcp, PortSpace::ib, PortSpace::udp};
constexpr std::array qp_types{QpType::rc, QpType::uc, QpType::ud};

class ControlScript {
 public:
  explicit ControlScript(Bytes input) : input_(input) {
    lan_.fate = [this](FrameBytes& frame) {
      judge(frame);
      return 0;
    };
    for (std::size_t i = 0; i < listeners_.size(); ++i) toggle_listener(i);
  }

  void run() {
    static constexpr std::array steps{
        &ControlScript::send_request, &ControlScript::send_answer, &ControlScript::send_neighbourly,
        &ControlScript::send_data,    &ControlScript::wait,        &ControlScript::connect,
        &ControlScript::take_request, &ControlScript::destroy};
    for (int count = 0; count < 64 && !input_.empty(); ++count) {
      (this->*pick(steps))();
      lan_.run_for(std::chrono::microseconds(5));
    }
    slots_ = {};
    listeners_ = {};
    lan_.run_for(std::chrono::seconds(10));
    require(node_.plane.connections().connection_count() == 0, "every connection is forgotten in the end");
    require(node_.device.settled() && node_.device.qp_count() == 0, "the device ends as it began");
    require(node_.device.poll(lan_.now()) == never, "no timer is left");
  }

 private:
  struct Slot {
    std::optional<QueuePair> qp;
    std::optional<Connection> connection;
    std::optional<ConnectionRequest> request;
  };

  std::uint8_t byte() { return input_.empty() ? 0 : std::exchange(input_, input_.subspan(1)).front(); }
  template <typename Choices>
  auto pick(Choices& choices) -> decltype(choices[0]) {
    return choices[byte() % choices.size()];
  }
  void damage(MutableBytes bytes) {
    for (int count = byte() % 8; count > 0; --count) {
      std::uint8_t& victim = pick(bytes);
      victim = byte();
    }
  }

  /// From the peer to the device.
  Path pick_path() {
    const std::uint8_t choice = byte();
    const bool v4 = choice % 2 == 0;
    Path path{.source_mac = test::mac(9),
              .destination_mac = test::mac(1),
              .source = v4 ? peer_v4_ : peer_v6_,
              .destination = v4 ? own_v4_ : own_v6_,
              .version = (choice & 2) != 0 ? RoceVersion::v1 : RoceVersion::v2};
    path.source.bytes.back() += choice >> 7;
    return path;
  }

  void judge(Bytes frame) {
    wire::Packet packet;
    if (wire::parse_frame(frame, packet)) {
      require(wire::parse_neighbour_message(packet.ethernet) || wire::Icmp::parse(packet.ethernet),
              "what is not RoCE is ARP or ICMP");
      return;
    }
    require(packet.icrc == packet.expected_icrc(), "a sent frame has a good ICRC");
    require(packet.ip.source == own_v4_ || packet.ip.source == own_v6_, "a sent frame comes from this port");
    if (packet.headers.dest_qp != wire::cm_qp) return;
    const auto message = wire::parse_cm(packet.payload);
    require(message.has_value(), "only CM messages go to QP 1");
    if (message) heard_[heard_count_++ % heard_.size()] = *message;
  }

  void send_cm(const Path& path, const wire::CmMessage& message) {
    auto mad = wire::encode_cm(message);
    damage(mad);
    lan_.inject(wire::make_frame(path, test::cm_headers, mad));
  }

  void send_request() {
    const Path path = pick_path();
    const PortSpace space = pick(port_spaces);
    const std::uint8_t numbers = byte();
    send_cm(path, test::cm_request(path, space, listening_port, 1 + numbers % 4, 0x100 + numbers / 4 % 4));
  }

  /// The device's IDs are random, so they are taken from what it has said.
  void send_answer() {
    const Path path = pick_path();
    const auto kind = static_cast<CmKind>(static_cast<int>(CmKind::req) + byte() % 9);
    const wire::CmMessage& heard = heard_[(heard_count_ - 1 - byte()) % heard_.size()];
    const std::uint32_t own_id = heard.remote_id != 0 ? heard.remote_id : 5;
    send_cm(path, {.kind = kind,
                   .local_id = kind == CmKind::sidr_rep ? heard.local_id : own_id,
                   .remote_id = heard.local_id,
                   .qp = kind == CmKind::dreq ? heard.qp : 0x100U + byte() % 4});
  }

  void send_neighbourly() {
    const Path path = pick_path();
    const std::uint8_t choice = byte();
    FrameBytes frame = test::ping_frame(path);
    if (choice % 3 == 0)
      frame = wire::make_neighbour_answer({false, path.destination, test::mac(1), path.source}, path.source_mac, {});
    if (choice % 3 == 1)
      frame = wire::make_neighbour_question({false, path.source, path.source_mac, path.destination}, {});
    const bool is_icmp = load_be16(&frame[12]) != wire::ether_type::arp;
    damage(frame);
    if (is_icmp && choice < 128) test::repair_icmp(frame);
    if (choice >= 224) frame.resize(wire::ethernet_bytes + byte());
    lan_.inject(frame);
  }

  void send_data() {
    const Path path = pick_path();
    const std::optional<QueuePair>& qp = pick(slots_).qp;
    const std::uint8_t operation = byte() % 0x18;
    if (!qp) return;
    const wire::Headers headers{.opcode = wire::opcode_in(service_of(qp->type()), operation),
                                .ack_request = true,
                                .dest_qp = qp->number(),
                                .psn = qp->attributes().receive_psn};
    if (headers.info().operation != wire::Operation::unknown) lan_.inject(wire::make_frame(path, headers));
  }

  void wait() { lan_.run_for(std::chrono::milliseconds(1 << byte() % 17)); }

  void connect() {
    Slot& slot = pick(slots_);
    const Path path = pick_path();
    const QpType type = pick(qp_types);
    if (!slot.qp || slot.qp->state() != QpState::init) slot.qp = make_qp(type);
    slot.connection.reset();
    slot.connection.emplace(*slot.qp, path.source, listening_port, ConnectOptions{.path = {.version = path.version}});
  }

  void take_request() {
    Slot& slot = pick(slots_);
    std::optional<Listener>& listener = pick(listeners_);
    if (!slot.request && listener) slot.request = listener->poll();
    const int choice = byte() % 3;
    if (!slot.request || choice == 2) return;
    if (choice == 0) {
      slot.qp = make_qp(slot.request->type());
      slot.connection = std::move(*slot.request).accept(*slot.qp);
    } else {
      std::move(*slot.request).reject();
    }
    slot.request.reset();
  }

  void destroy() {
    Slot& slot = pick(slots_);
    const int choice = byte() % 7;
    if (choice < 3) toggle_listener(choice);
    if (choice == 3) slot.qp.reset();
    if (choice == 4) slot.connection.reset();
    if (choice == 5) slot.request.reset();
    if (choice == 6 && slot.qp) slot.qp->modify({.state = QpState::error});
  }

  void toggle_listener(std::size_t index) {
    if (listeners_[index])
      listeners_[index].reset();
    else
      listeners_[index].emplace(node_.device, listening_port, ListenOptions{port_spaces[index], 2});
  }

  QueuePair make_qp(QpType type) { return {domain_, cq_, {.type = type, .capacity = {1, 1}}}; }

  Bytes input_;
  const IpAddress own_v4_ = test::ip("192.0.2.1");
  const IpAddress own_v6_ = test::ip("2001:db8::1");
  const IpAddress peer_v4_ = test::ip("192.0.2.9");
  const IpAddress peer_v6_ = test::ip("2001:db8::9");
  test::Lan lan_{4};
  test::Lan::Node& node_ = lan_.add_host({"192.0.2.1/24", "2001:db8::1/64"}, {.mtu = 2200});
  ProtectionDomain domain_{node_.device};
  CompletionQueue cq_{node_.device, 16};
  std::array<std::optional<Listener>, 3> listeners_;
  std::array<Slot, 4> slots_;
  std::array<wire::CmMessage, 8> heard_;
  std::size_t heard_count_ = 0;
};

void check_bench_message(Bytes text) {
  using bench::BenchMessage;
  BenchMessage message;
  try {
    message = BenchMessage::decode(text);
    message.plan.validate();
  } catch (const std::exception& error) {
    require(error.what() == printable(error.what()), "an error is printable");
    return;
  }
  require(BenchMessage::decode(bytes_of(message.encode())).encode() == message.encode(), "a message survives encoding");
  const flows::Plan plan = message.plan.flow_plan();
  const flows::Load& load = plan.groups.front().load;
  require(load.batch >= 1 && load.batch <= load.depth, "a batch fits the queue");
  require(flows::demands_of(plan).back().requests <= limits::max_cq_depth, "a valid plan fits one CQ");
  require(message.plan.memory_needed(bench::Role::server) >= load.sizes.largest(), "the memory needed does not wrap");
}

}  // namespace
}  // namespace uroce::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size > 0 && data[0] == '{')
    uroce::fuzz::check_bench_message({data, size});
  else
    uroce::fuzz::ControlScript({data, size}).run();
  return 0;
}
