#pragma once

#include <uroce/lessons/facts.hpp>

// A lesson's sentences and conditions, which name facts as {psn}. The constructors throw std::invalid_argument.
namespace uroce::lessons {

class TextTemplate {
 public:
  TextTemplate() = default;
  /// {payload|byte} is "1 byte" or "2 bytes", and {{ is a brace.
  TextTemplate(std::string_view text, const Names& known);

  /// Returns nothing if the template names a fact that `facts` lacks.
  std::optional<std::string> render(const Facts& facts) const;

 private:
  struct Piece {
    std::string literal{};
    std::string fact{};
    std::string noun{};
  };

  std::vector<Piece> pieces_;
};

/// Two values, each a fact or a constant, and =, !=, < or > between them.
class Condition {
 public:
  Condition(std::string_view text, const Names& known);

  /// False if it names a fact that is not there.
  bool holds(const Facts& facts) const;

  /// For one that does not hold: "peak_queue is 9000, and must be < 8000".
  std::string describe(const Facts& facts) const;

 private:
  struct Operand {
    Operand() = default;
    Operand(std::string_view text, const Names& known);
    const Fact* in(const Facts& facts) const;

    std::string fact{};
    Fact constant{};
  };

  Operand left_;
  Operand right_;
  char relation_ = '=';
};

/// Whether a student's text is this value, in any unit or base.
bool is_spelling_of(std::string_view text, const Fact& fact);

/// Which events a remark or a question is about.
struct Selector {
  bool matches(const Facts& facts) const;

  /// An empty list matches every kind.
  Names kinds{};
  std::vector<Condition> conditions{};
};

}  // namespace uroce::lessons
