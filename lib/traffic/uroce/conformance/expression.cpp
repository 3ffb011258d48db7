#include "expression.hpp"

#include <algorithm>

#include <uroce/base/text.hpp>
#include <uroce/settings/parsers.hpp>

namespace uroce::conformance {

Expression::Expression(std::string_view text) {
  do {
    const std::size_t end = std::min(text.find_first_of("+-", 1), text.size());
    Term term{text.starts_with('-') ? ~std::uint64_t{0} : 1, Variable::one};
    const std::size_t start = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
    for (const std::string_view factor : split(text.substr(start, end - start), '*')) {
      if (factor.empty() || std::isdigit(static_cast<unsigned char>(factor.front())) != 0)
        term.factor *= factor.ends_with('k') ? parse_size(factor) : parse_integer(factor);
      else if (term.variable == Variable::one)
        term.variable = static_cast<Variable>(
            1 + settings::parse_choice(factor, {variable_names.begin() + 1, variable_names.end()}));
      else
        throw std::invalid_argument("a name can be multiplied only by a number");
    }
    terms_.push_back(term);
    text.remove_prefix(end);
  } while (!text.empty());
}

std::uint64_t Expression::evaluate(const Variables& variables) const {
  std::uint64_t sum = 0;
  for (const Term& term : terms_) sum += term.factor * variables[term.variable];
  return sum;
}

bool Expression::uses(Variable variable) const { return std::ranges::count(terms_, variable, &Term::variable) != 0; }

}  // namespace uroce::conformance
