#include "bit_diagram.hpp"

#include <fmt/format.h>

namespace uroce::explain {
namespace {

constexpr std::size_t row_bits = 32;

/// A field's share of one row. Each bit takes two columns.
struct Cell {
  const Field* field;
  std::size_t bits;
  bool is_labelled;
};
using Row = std::vector<Cell>;

/// A field is labelled in its widest cell, and of its whole rows only that one is drawn.
std::vector<Row> rows_of(std::span<const Field> header) {
  std::vector<Row> rows;
  std::size_t column = 0;
  for (const Field& field : header) {
    const std::size_t head = std::min(field.bit_count, row_bits - column);
    const std::size_t rest = field.bit_count - head;
    const std::size_t middle = rest >= row_bits ? row_bits : 0;
    const std::size_t widest = std::max({head, middle, rest % row_bits});
    bool labelled = false;
    for (const std::size_t bits : {head, middle, rest % row_bits}) {
      if (bits == 0) continue;
      if (column == 0) rows.emplace_back();
      rows.back().push_back({&field, bits, bits == widest && !labelled});
      labelled |= bits == widest;
      column = (column + bits) % row_bits;
    }
  }
  return rows;
}

std::string name_to_fit(const Field& field, std::size_t width) {
  std::string sized = fmt::format("{} ({} bytes)", field.name, field.bit_count / 8);
  if (field.bit_count > 2 * row_bits && sized.size() <= width) return sized;
  if (field.name.size() <= width) return field.name;
  return std::string((field.label.empty() ? std::string_view(field.name) : field.label).substr(0, width));
}

std::string value_to_fit(const Field& field, std::size_t width) {
  if (field.plain_value.size() <= width) return field.plain_value;
  const std::string bare = field.number ? fmt::format("{:x}", *field.number) : "";
  return bare.size() <= width ? bare : "";
}

std::string text_line(const Row& row, std::string (*text_of)(const Field&, std::size_t)) {
  std::string line = "|";
  for (const Cell& cell : row) {
    const std::size_t width = 2 * cell.bits - 1;
    line += fmt::format("{:^{}}|", cell.is_labelled ? text_of(*cell.field, width) : "", width);
  }
  return line + '\n';
}

std::vector<const Field*> owners_of(const Row& row) {
  std::vector<const Field*> owners;
  for (const Cell& cell : row) owners.insert(owners.end(), cell.bits, cell.field);
  return owners;
}

/// It is open where one field lies on both sides.
std::string rule_between(const Row& above, const Row& below) {
  const std::vector<const Field*> upper = owners_of(above);
  const std::vector<const Field*> lower = owners_of(below);
  const auto is_open = [&](std::size_t bit) {
    return bit < std::min(upper.size(), lower.size()) && upper[bit] == lower[bit];
  };
  std::string rule = "+";
  for (std::size_t bit = 0; bit < std::max(upper.size(), lower.size()); ++bit) {
    rule += is_open(bit) ? ' ' : '-';
    rule += is_open(bit) && is_open(bit + 1) ? ' ' : '+';
  }
  return rule + '\n';
}

}  // namespace

std::string bit_diagram(std::span<const Field> header) {
  std::string diagram = fmt::format(" {:<16}{:<16}{:<16}{:<13}31\n", 0, 8, 16, 24);
  Row above;
  for (const Row& row : rows_of(header)) {
    diagram += rule_between(above, row) + text_line(row, name_to_fit);
    if (std::ranges::any_of(row, &Cell::is_labelled)) diagram += text_line(row, value_to_fit);
    above = row;
  }
  return diagram + rule_between(above, {});
}

}  // namespace uroce::explain
