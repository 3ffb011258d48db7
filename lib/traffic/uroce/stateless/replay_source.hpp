#pragma once

#include <map>

#include <uroce/inspect/capture_reader.hpp>
#include <uroce/inspect/dissection.hpp>
#include <uroce/stateless/emitter.hpp>

namespace uroce::stateless {

/// What is not given stays as captured.
struct ReplayPlan {
  static constexpr std::size_t max_qps = 1 << 18;

  std::string file{};
  /// Whose frames. By default, those of whoever sends the first request.
  std::optional<IpAddress> sender{};
  /// The destination QPs count up from this, in the order in which they appear.
  std::optional<std::uint32_t> first_qp{};
  /// A datagram's source.
  std::optional<std::uint32_t> source_qp{};
  /// Of each QP's first request. The others keep their distance from it.
  std::optional<Psn> first_psn{};
  /// Of the first request that names memory. The others keep their distance from it.
  std::optional<std::uint64_t> first_address{};
  std::optional<std::uint32_t> rkey{};
  std::optional<std::uint32_t> qkey{};
  std::optional<std::uint8_t> dscp{};
  /// How much faster than captured. With 0, as fast as can be.
  double speed = 1;
  /// Each pass goes on from the PSNs of the one before. 0 is no limit.
  std::uint64_t passes = 1;
};

/// What the first pass left out.
struct ReplayOmissions {
  std::uint64_t not_roce = 0;
  std::uint64_t other_senders = 0;
  /// They would set up a connection between the old addresses.
  std::uint64_t connection_messages = 0;
  /// Malformed, or cut short by a snap length.
  std::uint64_t incomplete = 0;
};

/// One sender's frames from a capture, built anew. It reads as it goes, and throws std::invalid_argument for a file
/// that is damaged, has nothing to send, or has a frame that the link cannot carry.
class ReplaySource final : public FrameSource {
 public:
  ReplaySource(ReplayPlan plan, std::uint32_t link_mtu);

  /// The new addresses and VLAN.
  void send_on(const Path& path) { path_ = path; }
  std::optional<Next> peek() override;
  std::uint32_t build(std::uint8_t* frame) override;

  const ReplayOmissions& omissions() const { return omissions_; }

 private:
  struct Stream {
    std::uint32_t qp = 0;
    /// As captured, of its first request.
    std::optional<Psn> first{};
    /// How many PSNs its requests cover, and how many the earlier passes have used.
    std::uint32_t span = 0;
    std::uint32_t used = 0;
  };

  void find_sender_and_mtu(std::uint32_t link_mtu);
  bool take(const inspect::CapturedFrame& frame);
  bool start_next_pass();
  wire::Headers rewritten(const wire::Packet& packet);
  Path path_of(const wire::Packet& packet) const;

  ReplayPlan plan_;
  Path path_;
  inspect::CaptureReader reader_;
  std::optional<inspect::Dissection> current_;
  std::optional<Next> next_;
  ReplayOmissions omissions_;
  std::map<std::pair<IpAddress, std::uint32_t>, Stream> streams_;
  std::optional<std::uint64_t> captured_address_;
  /// As far as the capture shows it. A READ request takes a PSN for each.
  std::uint32_t path_mtu_ = 0;
  std::uint64_t pass_ = 0;
  Time captured_start_ = never;
  Duration pass_start_{};
  Duration latest_{};
};

}  // namespace uroce::stateless
