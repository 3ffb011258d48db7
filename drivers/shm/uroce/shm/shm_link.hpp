#pragma once

#include <optional>

#include <uroce/link/delay_line.hpp>
#include <uroce/shm/frame_ring.hpp>

namespace uroce::shm {

/// A ring each way, either of which may be missing. What is sent with no ring to take it is discarded.
class ShmLink : public Link {
 public:
  /// Carries a path MTU of 4096.
  static constexpr std::uint32_t largest_mtu = wire::max_path_mtu + wire::path_mtu_overhead;
  /// Once the ring has been full for this long, frames are discarded so that the sender can go on.
  static constexpr Duration stall_timeout = std::chrono::seconds(1);

  explicit ShmLink(const MacAddress& mac, std::uint32_t mtu = largest_mtu) : mac_(mac), mtu_(mtu) {}

  /// Makes the outgoing ring, and returns its other end.
  RingFiles open_writer();
  /// Throws std::runtime_error for files that are no ring.
  void open_reader(RingFiles files);
  void close_writer() { writer_.reset(); }
  void close_reader() { reader_.reset(); }
  bool has_writer() const { return writer_.has_value(); }
  RingWriter* writer() { return writer_ ? &*writer_ : nullptr; }
  const RingReader* reader() const { return reader_ ? &*reader_ : nullptr; }
  RingReader* reader() { return reader_ ? &*reader_ : nullptr; }
  /// See `Steering::peer_read_until`.
  Time peer_read_until(Time now);

  MacAddress mac() const override { return mac_; }
  std::uint32_t mtu() const override { return mtu_; }
  std::span<const Frame> receive(Time now) override;
  std::span<Frame> reserve(Time now) override;
  void send(std::size_t count, Time now) override;
  bool takes_packed_frames() const override { return !discarding_; }
  /// Nothing announces room in a full ring, so this says when to look again.
  Time deadline() const override { return std::min(retry_at_, may_have_more_at_); }
  bool up() const override { return writer_ && reader_; }
  LinkLosses losses() const override { return {.tx_discarded = discarded_}; }

 private:
  MacAddress mac_;
  std::uint32_t mtu_;
  std::optional<RingWriter> writer_;
  std::optional<RingReader> reader_;
  Time found_empty_at_{};
  Time may_have_more_at_ = never;
  Time full_since_ = never;
  Time retry_at_ = never;
  bool discarding_ = false;
  std::optional<StagingBuffers> waste_;
  std::uint64_t discarded_ = 0;
};

}  // namespace uroce::shm
