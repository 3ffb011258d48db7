#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include <uroce/conformance/expression.hpp>
#include <uroce/craft/alteration.hpp>
#include <uroce/wire/syndrome.hpp>

// A check as its file describes it. docs/devices/conform.md has the language.
namespace uroce::conformance {

/// What a device may or may not have, in the words of --supports.
inline constexpr std::array<std::string_view, 6> feature_names{"write", "send", "read", "atomic", "immediate", "cnp"};
using Features = std::set<std::string_view>;

/// One packet, or a whole message that is cut into packets. The opcode is RC's, and a message's is its Only.
struct PacketKind {
  std::string name{};
  std::uint8_t opcode = 0;
  bool is_message = false;
  /// Of an ACK's credits or an RNR NAK's timer, any code will do.
  wire::Syndrome syndrome = wire::Syndrome::ack();
};

struct Step {
  enum class Verb : std::uint8_t { send, expect, memory, start, finish };

  bool has(std::string_view field) const { return fields.contains(field); }

  Verb verb = Verb::send;
  /// The line as it was written.
  std::string text{};
  /// For `expect`, any of them will do.
  std::vector<PacketKind> kinds{};
  bool allows_silence = false;
  /// The operation of `start`, or the outcome of `finish`.
  std::string word{};
  /// The keys are string literals. "last_psn" ends a range of PSNs.
  std::map<std::string_view, Expression, std::less<>> fields{};
  /// Which of 26 patterns the payload has.
  std::optional<char> data{};
  /// "read-only" or "write-only", or empty for the usual one.
  std::string region{};
  std::vector<craft::Assignment> alterations{};
};

struct Check {
  bool is_of_requester() const { return steps.front().verb == Step::Verb::start; }
  bool uses(Variable variable) const;

  std::string name{};
  std::string rule{};
  /// "FILE:LINE".
  std::string origin{};
  bool is_uc = false;
  Features needs{};
  /// The value of `n`.
  std::optional<Expression> parameter{};
  /// The PSN at which the story must begin.
  std::optional<std::uint32_t> first_psn{};
  std::vector<Step> steps{};
};

/// Throws std::invalid_argument, which starts with "FILE:LINE: ".
std::vector<Check> parse_checks(const std::string& text, const std::string& file);
/// Those of config/checks.
std::vector<Check> built_in_checks();

}  // namespace uroce::conformance
