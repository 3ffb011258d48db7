#pragma once

#include <vector>

#include <uroce/analysis/packet_rules.hpp>

namespace uroce::analysis {

/// Checks the ACKs that one requester gets against the requests that it sent. A capture may miss requests, so an ACK
/// that runs ahead of them is wrong only once later ACKs contradict it, and MSNs are checked only along an unbroken run
/// of PSNs.
class AckChecker {
 public:
  /// An ACK, or what a NAK acknowledges.
  struct Ack {
    Psn psn{};
    std::uint32_t msn = 0;
    std::uint64_t frame = 0;
  };

  /// For a request with the next PSN, whose headers can be believed.
  void on_request(const wire::Headers& headers);
  /// After a gap, a damaged packet or a NAK, messages cannot be counted.
  void break_run();
  /// After a retransmission, an ACK may name an older PSN too.
  void forget() { *this = {}; }

  /// Remembers an ACK of a PSN that no captured request had. Returns false if an earlier such ACK is still unresolved.
  bool suspect(const Ack& ack, bool is_before_start);
  /// For an ACK of a request that was seen. `is_sure` says that the two directions are certainly a pair.
  std::optional<Violation> check(const Ack& ack, Psn newest_request, bool is_sure);

 private:
  struct Suspect {
    Ack ack;
    bool is_before_start = false;
    /// The latest ACK that has fallen short of it, and how many have, with rising MSNs.
    std::uint32_t short_msn = 0;
    unsigned short_acks = 0;
  };

  std::optional<Violation> check_suspect(const Ack& ack, Psn newest_request, bool is_sure);
  std::optional<Violation> check_msn(const Ack& ack, Psn newest_request, bool is_sure);

  std::optional<Suspect> suspect_;
  /// The first PSN of the unbroken run, the last ACK in it, and the PSNs since then that ended a message.
  std::optional<Psn> run_start_;
  std::optional<Ack> previous_;
  std::vector<Psn> message_ends_;
  bool was_msn_wrong_ = false;
};

}  // namespace uroce::analysis
