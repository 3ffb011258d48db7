#pragma once

#include <uroce/conformance/device_settings.hpp>
#include <uroce/conformance/result.hpp>
#include <uroce/conformance/user_command.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce::conformance {

/// The device did not do what a line of the story expects. It says what came instead.
struct Deviation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The check cannot be made on this device. It says what is missing.
struct Inapplicable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// What lasts from one check to the next.
struct Session {
  std::vector<std::string> variables(Psn psn) const;
  /// Throws std::runtime_error, which names the option, if that takes too long.
  void await(UserCommand& command, std::string_view option, const std::function<bool()>& done) const;
  /// Takes in a `ready` line, if the command has printed one.
  void note_ready(const UserCommand& command, std::string_view option);

  const DeviceSettings& settings;
  TestPort& port;
  /// Its `psn` follows what the responder expects.
  DeviceState device = settings.state;
  Path path{};
  std::uint32_t own_qp = settings.own_qp;
  std::uint32_t mtu = settings.mtu != 0 ? settings.mtu : 1024;
  /// Counts the checks, so that no two write the same bytes.
  std::uint32_t serial = 0;
  /// The responder's QP may be in its error state, or within a message.
  bool needs_reset = true;
};

/// Plays one check. story.cpp runs its lines, story_send.cpp builds frames, and story_expect.cpp judges the device's.
class Story {
 public:
  Story(Session& session, Result& result);

  /// Finds the responder's PSN and MSN with a request that is right. False if the device gives no ACK.
  bool open();
  /// Sends right requests until the responder expects this PSN. Throws Inapplicable if that is far.
  void advance_to(Psn psn);
  /// Throws Inapplicable, and records a deviation in the result.
  void play();

 private:
  struct Piece {
    std::uint8_t opcode;
    std::uint64_t offset;
    std::uint64_t size;
  };

  std::uint64_t value_of(const Step& step, std::string_view field, std::uint64_t otherwise = 0) const;
  std::uint64_t size_of(const Step& step, const PacketKind& kind) const;
  std::vector<Piece> pieces_of(const PacketKind& kind, std::uint64_t size) const;
  std::vector<std::uint8_t> pattern(char data, std::uint64_t offset, std::uint64_t size) const;
  Step plain_request() const;

  void run(const Step& step);
  void start(const Step& step);
  void finish(const Step& step);
  void check_memory(const Step& step);

  void send(const Step& step);
  wire::Headers headers_for(const Step& step, std::uint8_t opcode, std::uint64_t size) const;
  std::uint32_t completed_before(Psn end) const;
  void transmit(const Step& step, const wire::Headers& headers, Bytes payload);

  void expect(const Step& step);
  /// Null after a silence. It is valid until the next call.
  const wire::Packet* receive(Duration limit);
  void check_form(const wire::Packet& packet, const Fault& fault) const;
  void follow(const wire::Packet& packet);
  /// The next packet that is of one of the kinds. Null if the step allows a silence, and there was one.
  const wire::Packet* await_packet(const Step& step, const std::vector<PacketKind>& kinds, Psn first, Psn last);
  bool is_incidental(const wire::Packet& packet, Psn awaited, bool awaits_silence) const;
  void compare(const Step& step, const wire::Packet& packet, std::uint64_t offset);
  void record(bool is_sent, TimedFrame frame);

  Session& session_;
  Result& result_;
  Variables variables_;
  std::uint32_t first_msn_ = 0;
  /// What a line with no `psn` means: the next to send, and the last that was sent or seen.
  Psn next_to_send_{};
  Psn last_sent_{};
  Psn last_request_{};
  Psn next_expected_{};
  /// Where in the region the next packet of the message goes.
  std::uint64_t offset_ = 0;
  bool has_value_ = false;
  bool has_failed_qp_ = false;
  Time last_event_{};

  wire::Packet packet_;
  /// The responder's PSN before the latest packet; and whether a requester has sent that packet before.
  Psn acknowledged_before_{};
  bool is_repeat_ = false;
  /// A requester's payloads, by PSN; and the first PSN that this end has not acknowledged.
  std::map<std::uint32_t, std::vector<std::uint8_t>> payloads_;
  Psn unacknowledged_{};
  /// The last PSN of each of its messages, from which this end counts its MSN.
  std::set<std::uint32_t> message_ends_;
  std::optional<UserCommand> requester_;
};

}  // namespace uroce::conformance
