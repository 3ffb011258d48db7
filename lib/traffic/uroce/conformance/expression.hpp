#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace uroce::conformance {

enum class Variable : std::uint8_t { one, n, mtu, length, address, rkey, qp, receives, timeout, value };
inline constexpr std::array<std::string_view, 10> variable_names{"1",    "n",  "mtu",      "length",  "address",
                                                                 "rkey", "qp", "receives", "timeout", "value"};

struct Variables {
  std::uint64_t& operator[](Variable variable) { return values.at(static_cast<std::size_t>(variable)); }
  std::uint64_t operator[](Variable variable) const { return values.at(static_cast<std::size_t>(variable)); }

  std::array<std::uint64_t, variable_names.size()> values{1};
};

/// A sum such as "2*mtu-1". It wraps at 2^64, so that -1 is the PSN before the first.
class Expression {
 public:
  /// Throws std::invalid_argument.
  explicit Expression(std::string_view text);

  std::uint64_t evaluate(const Variables& variables) const;
  bool uses(Variable variable) const;

 private:
  struct Term {
    std::uint64_t factor;
    Variable variable;
  };

  std::vector<Term> terms_;
};

}  // namespace uroce::conformance
