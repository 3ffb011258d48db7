#pragma once

#include <deque>

#include <uroce/bench/message.hpp>
#include <uroce/provider/provider.hpp>

namespace uroce::bench {

/// The RC connection on which the two ends of a benchmark talk. While it is quiet it sends empty WRITEs, so that an end
/// which only receives also learns of its peer's death.
class ControlQp : Pinned {
 public:
  static constexpr std::uint32_t receives = 2;
  static constexpr std::size_t memory_bytes = (receives + 1) * BenchMessage::max_bytes;

  explicit ControlQp(provider::Provider& provider);

  /// To connect or accept, and to give UC and UD QPs their path.
  provider::Endpoint& endpoint() const { return *endpoint_; }

  void send(const BenchMessage& message) { outbox_.push_back(message.encode()); }
  /// Sends what waits, and gives the next message. Throws std::runtime_error once the peer is gone.
  std::optional<BenchMessage> poll(Time now);
  Time deadline() const {
    if (sending_ || !was_established_) return never;
    return outbox_.empty() ? next_keepalive_ : Time{};
  }
  /// Messages that wait to be sent.
  std::size_t backlog() const { return outbox_.size(); }

 private:
  std::uint8_t* buffer(std::uint64_t index) const { return memory_.data() + index * BenchMessage::max_bytes; }
  Sge sge(std::uint64_t index, std::size_t length) const;
  void post_receive(std::uint64_t index);
  void post_next(Time now);
  [[noreturn]] void fail(Status status) const;

  provider::Provider& provider_;
  Buffer memory_;
  std::unique_ptr<provider::Domain> domain_;
  provider::Registration keys_;
  std::unique_ptr<provider::Endpoint> endpoint_;
  std::deque<std::string> outbox_;
  bool sending_ = false;
  bool was_established_ = false;
  Time next_keepalive_{};
};

}  // namespace uroce::bench
