#pragma once

#include <uroce/analysis/packet_rules.hpp>

namespace uroce::analysis {

/// Judges a packet by those before it. A capture may miss anything, and a QP number may be used again, so it trusts
/// only an unbroken chain of PSNs, and what a WRITE's first packet has announced.
class MessageChecker {
 public:
  struct Context {
    /// The length that the READ request asked for, if this packet opens its response.
    std::optional<std::uint32_t> asked{};
    /// Whether a READ may have been repeated for only a part, whose response ends before the message does.
    bool may_be_partial = false;
  };

  /// Sets the first PSN, which a CM message has announced.
  void start_at(Psn first);
  void forget() { *this = {}; }
  std::optional<Violation> check(const wire::Headers& headers, std::uint32_t size, std::uint64_t frame,
                                 const Context& context);

 private:
  struct Previous {
    Psn psn;
    std::uint8_t opcode;
    std::uint32_t size;
    std::uint32_t read_length;
    /// 0 stands for the start of the connection.
    std::uint64_t frame;
    /// XRC.
    std::uint32_t srq = 0;
  };
  struct Announced {
    Psn first;
    std::uint32_t length;
    std::uint32_t mtu;
  };

  bool follows(Psn psn) const;
  static std::optional<Violation> check_order(const wire::Headers& headers, const Previous& previous,
                                              bool may_be_partial);
  std::optional<Violation> check_length(const wire::Headers& headers, std::uint32_t size, const Context& context) const;

  std::optional<Previous> previous_;
  std::optional<Announced> announced_;
  /// The path MTU that this run of PSNs has shown, or 0.
  std::uint32_t mtu_ = 0;
};

}  // namespace uroce::analysis
