#pragma once

#include <uroce/api/uroce.hpp>
#include <uroce/traffic/fixed_target.hpp>
#include <uroce/traffic/region_offer.hpp>

namespace uroce::traffic {

/// Packets a second. Nothing tells a UC sender to slow down, and at this rate a receive ring of 1,000 frames outlasts a
/// receiver that stalls for 30 ms.
inline constexpr double usual_unreliable_packet_rate = 32768;

struct TransferPlan {
  /// WRITE or READ.
  Opcode opcode = Opcode::write;
  QpType transport = QpType::rc;
  IpAddress peer{};
  std::uint16_t port = default_region_port;
  ConnectOptions options{};
  // One of these two.
  std::string region{};
  std::optional<FixedTarget> fixed{};
  std::uint64_t offset = 0;
  /// By default, to the region's end.
  std::optional<std::uint64_t> length{};
  /// Makes it one WRITE, so that the peer's completion tells of all the data.
  std::optional<std::uint32_t> immediate{};
  /// Ends with a persistent FLUSH, as happens anyway for a named region that offers one.
  bool flush = false;
  /// Payload bits a second that WRITEs are paced to. By default RC is not paced, and UC is paced to
  /// `usual_unreliable_packet_rate`.
  std::optional<double> rate{};
  std::uint64_t seed = 0;
};

/// Copies data to or from a remote region, as a state machine that its host steps.
class Transfer : Pinned {
 public:
  /// Fills the next piece to be written, or takes the next that was read.
  using Exchange = std::function<void(MutableBytes piece)>;

  Transfer(Device& device, TransferPlan plan, Exchange exchange);

  /// Throws std::runtime_error if it fails.
  void step();

  bool started() const { return phase_ != Phase::connecting; }
  bool done() const { return phase_ == Phase::done; }
  /// Whether the peer has said that the data is on its disk.
  bool durable() const { return done() && plan_.flush; }
  std::uint64_t completed_bytes() const { return completed_; }
  /// Once connected.
  std::uint64_t total_bytes() const { return plan_.length.value_or(0); }

 private:
  enum class Phase : std::uint8_t { connecting, opening, copying, flushing, done };

  void begin();
  void set_pace();
  [[noreturn]] void fail(Status status) const;
  void take_offer(const RegionOffer& offer);
  void on_completion(const Completion& completion);
  void post_pieces();
  Sge piece_at(std::uint64_t position) const;
  MutableBytes bytes_of(const Sge& piece) const;

  TransferPlan plan_;
  Exchange exchange_;
  std::uint64_t piece_bytes_;
  ProtectionDomain domain_;
  CompletionQueue cq_;
  MemoryRegion pieces_;
  QueuePair qp_;
  Connection connection_;
  RemoteAddress start_;
  Phase phase_ = Phase::connecting;
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
  std::uint32_t outstanding_ = 0;
};

}  // namespace uroce::traffic
