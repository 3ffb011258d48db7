#pragma once

#include <uroce/flows/flow_endpoint.hpp>

namespace uroce::flows {

/// One end of a flow that measures latency: the source sends a WRITE or a SEND, and the destination sends the same
/// bytes back. A message's last byte tells it from the one before. A plain WRITE is seen by watching that byte, as in
/// perftest.
class PingPong final : public FlowEndpoint {
 public:
  static Needs needs(const Load& load);

  PingPong(HostResources& shared, std::uint32_t flow, bool is_source);

  Time advance(Time now) override;
  bool finished() const override { return !qp_.is_source || (stopped_ && !awaited_); }
  bool is_waiting() const override { return awaited_ && load_.is_reliable(); }
  WatchedByte* watched_byte() override { return last_byte_.place != nullptr ? &last_byte_ : nullptr; }
  void stop(Time /*now*/) override { stopped_ = true; }

 private:
  void on_completion(FlowQp& qp, const Completion& completion, Time now) override;
  void complete_report(HostResult& result, Time now) const override;
  void on_arrival(MemoryArea message, Time now);
  void ping(Time now);
  void send(MemoryArea message);
  void expect(std::uint32_t slot) const { qp_.expect(slot, slot_at(slot).local(size_ + header_bytes_)); }
  /// WRITEs all land in slot 0, and leave from slot 1. SENDs leave from slot 0, and land in the others.
  MemoryArea slot_at(std::uint32_t slot) const { return memory_.from(slot * slot_bytes_for(size_ + header_bytes_)); }
  std::uint8_t mark() const { return 1 + pings_ % 255; }

  const Load& load_;
  Time start_;
  std::uint32_t size_;
  std::uint32_t header_bytes_;
  End& end_;
  FlowQp& qp_;
  MemoryArea memory_;
  SendRequest request_;
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
  /// The destination's answer, until there is room for it in the send queue.
  MemoryArea echo_;
  /// Receives are posted again only after the answer has left.
  std::vector<std::uint32_t> used_slots_;
  std::uint64_t pings_ = 0;
  WatchedByte last_byte_;
  bool awaited_ = false;
  bool stopped_ = false;
  Time sent_at_{};
  Time answered_at_{};
};

}  // namespace uroce::flows
