#pragma once

#include "packets.hpp"
#include "support/scripted_link.hpp"

namespace uroce::test {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

/// The message of the std::invalid_argument that `action` throws, or "accepted".
std::string refusal_of(const std::function<void()>& action);

/// One engine with one QP and one region, whose peer is the test. PSNs start at 0 and the path MTU is 1024.
class Story : public ::testing::Test {
 protected:
  static constexpr std::uint32_t own_qp = 0x11;
  static constexpr std::uint32_t peer_qp = 0x22;
  static constexpr std::uint32_t region_bytes = 0x10000;
  static constexpr std::uint32_t mtu = 1024;
  /// Memory of the peer's.
  static constexpr RemoteAddress far{0x7000'0000'0000, 0xBEEF};
  static constexpr Duration ack_timeout = wire::timeout_of(10);

  explicit Story(QpType of = QpType::rc);

  /// Begins again with a new engine, from the settings below.
  void start();
  /// Another QP like the first, connected to the peer's QP `number + 0x11`.
  Qp& add_qp(std::uint32_t number, std::shared_ptr<transport::ReceiveQueue> srq = {});
  void move_to(QpState state) { node->engine.modify_qp(*qp, {.state = state}); }

  /// Requests are numbered from 1, unless they have an ID; and so are receives, each with 4 KiB of its own.
  void post(SendRequest request);
  void post(Opcode opcode, std::uint32_t size = 8);
  void post_receives(std::uint32_t count, std::uint32_t size = 4096);

  ByteVector frame_of(Incoming incoming) const;
  void receive(const Incoming& incoming) { receive_frame(frame_of(incoming)); }
  void receive_burst(const std::vector<Incoming>& burst);
  void receive_frame(ByteVector frame);
  /// Lets time pass, and polls whenever the engine asks for it.
  void wait(Duration duration);

  // Each gives what has come out since it was last called.
  std::vector<Seen> sent();
  std::vector<std::uint32_t> sent_psns();
  std::vector<Completion> completions();
  std::vector<Event> events();
  std::vector<Drop> drops();

  const Counters& counters() { return node->counters(); }
  std::string last_drop();
  RemoteAddress here(std::uint64_t offset = 0) const { return region->remote(offset); }

  QpType type;
  QpAttributes attributes = usual_attributes();
  QpCapacity capacity = usual_capacity;
  EngineSettings settings;
  engine::Engine::ControlSink control_sink;
  Access region_access = Region::every_access;
  RegionOptions region_options{.address = 0x10000};

  Time now = 1s;
  ScriptedLink link;
  std::unique_ptr<Node> node;
  std::unique_ptr<Region> region;
  Qp* qp = nullptr;

 private:
  std::uint64_t requests_ = 0;
  std::uint64_t receives_ = 0;
  decltype(Counters::drops) drops_seen_{};
};

}  // namespace uroce::test
