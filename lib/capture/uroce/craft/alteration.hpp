#pragma once

#include <uroce/explain/fields.hpp>

namespace uroce::craft {

/// "psn=5". The name is a field's key, or its end, which then means the innermost header that has such a field.
struct Assignment {
  /// Each of `texts` is a list with commas. Throws std::invalid_argument.
  static std::vector<Assignment> parse_all(const std::vector<std::string>& texts);

  bool names(std::string_view key) const;

  std::string name;
  std::string value;
};

/// Sets fields in one frame after another. Checksums follow the change, unless they are among the fields.
class Alteration {
 public:
  explicit Alteration(std::vector<Assignment> assignments) : assignments_(std::move(assignments)) {}

  /// Passes over the fields that this frame lacks. Throws std::invalid_argument for a value that does not fit.
  std::vector<std::uint8_t> apply(const inspect::Dissection& dissection);
  /// Throws std::invalid_argument if an assignment has had nothing to change in any frame so far.
  void require_all_used() const;

 private:
  void set_icrc(MutableBytes frame, const inspect::Dissection& before, const Assignment* wanted);

  std::vector<Assignment> assignments_;
  std::vector<bool> used_ = std::vector<bool>(assignments_.size());
  /// The first frame's field keys, for error messages.
  std::vector<std::string> keys_;
  /// Set once a mistake in the ICRC has been asked for.
  std::optional<bool> icrc_has_differed_;
};

/// What `icrc=` takes besides a number.
std::vector<std::string_view> icrc_choices();

}  // namespace uroce::craft
