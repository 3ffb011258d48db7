#pragma once

#include <functional>

#include <uroce/flows/flow_endpoint.hpp>

namespace uroce::flows {

/// Packets a second. Nothing tells a UC sender to slow down, and at this rate a receive ring of 1,000 frames outlasts a
/// receiver that stalls for 30 ms.
inline constexpr double usual_unreliable_packet_rate = 32768;

/// What `put` or `get` copies, and how far it has come.
struct Copy {
  /// WRITE or READ.
  Opcode opcode = Opcode::write;
  /// Empty for a fixed QP. Its flow's connection must carry the same as private data.
  std::string region{};
  std::uint64_t offset = 0;
  /// By default, to the region's end. The run fills that in.
  std::optional<std::uint64_t> length{};
  /// Makes it one WRITE, so that the peer's completion tells of all the data.
  std::optional<std::uint32_t> immediate{};
  /// Ends with a persistent FLUSH. The run also sets it for a named region that offers one.
  bool flush = false;
  /// Fills the next piece to be written, or takes the next that was read.
  std::function<void(MutableBytes piece)> exchange = [](MutableBytes) {};
  std::uint64_t completed_bytes = 0;
};

/// The source of a flow that has a `Copy`. It is paced to the flow's rate, and on UC by default to
/// `usual_unreliable_packet_rate`.
class Copier final : public FlowEndpoint {
 public:
  static Needs needs(const Copy& copy);

  Copier(HostResources& shared, std::uint32_t flow);

  Time advance(Time now) override;
  bool finished() const override { return phase_ == Phase::done; }
  std::string explain(Status status) const override;

 private:
  enum class Phase : std::uint8_t { starting, copying, flushing, done };

  void on_completion(FlowQp& qp, const Completion& completion, Time now) override;
  void begin();
  void take_offer();
  void post_piece();
  std::uint64_t total_bytes() const { return copy_.length.value_or(0); }
  std::uint32_t piece_bytes_at(std::uint64_t position) const;
  MemoryArea piece_at(std::uint64_t position) const { return pieces_.from(position % needs(copy_).bytes); }

  const Load& load_;
  Copy& copy_;
  FlowQp& qp_;
  MemoryArea pieces_;
  Phase phase_ = Phase::starting;
  std::uint64_t posted_bytes_ = 0;
  std::uint64_t posted_pieces_ = 0;
  std::uint32_t outstanding_ = 0;
};

}  // namespace uroce::flows
