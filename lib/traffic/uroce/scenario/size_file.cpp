#include "size_file.hpp"

#include <fmt/format.h>

#include <cmath>

#include <uroce/settings/table_reader.hpp>

#include "size_table.hpp"
#include "values.hpp"

namespace uroce::scenario {
namespace {

using SizePoints = std::vector<flows::Sizes::Point>;

/// The payload of a TCP segment, in which ns-2's workloads are counted.
constexpr std::uint32_t segment_bytes = 1460;

/// `decimal` is the mark that the file's shares use, or 0 if none has one.
std::uint32_t size_in(std::string cell, char decimal, std::optional<std::uint32_t> unit) {
  for (const std::string_view space : {" ", "'", "\xC2\xA0", "\xE2\x80\xAF"})
    for (std::size_t at = cell.find(space); at != std::string::npos; at = cell.find(space, at))
      cell.erase(at, space.size());
  const std::size_t mark = cell.find_first_of(".,");
  const auto groups_three = [&](std::size_t at) {
    return std::find_if_not(cell.begin() + at + 1, cell.end(), is_digit) - cell.begin() ==
           static_cast<std::ptrdiff_t>(at + 4);
  };
  if (mark != std::string::npos && cell[mark] != decimal && groups_three(mark)) {
    if (decimal == 0 && std::ranges::count(cell, cell[mark]) == 1)
      throw std::invalid_argument(fmt::format(
          R"(in the size "{}", "{}" may mark thousands or decimals; write sizes without it)", cell, cell[mark]));
    std::erase(cell, char{cell[mark]});
  }
  std::ranges::replace(cell, ',', '.');
  if (unit || cell.find_first_not_of("0123456789.eE+") == std::string::npos) {
    const double bytes = parse_number(cell) * unit.value_or(1);
    // Points that were read off a plot have fractions. In a small size, one shows that it is no count of bytes.
    if (!unit && bytes < 100 && bytes != std::floor(bytes))
      throw std::invalid_argument(fmt::format(
          R"("{}" is not a whole number of bytes; sizes go in the first column, and for another unit the flow takes one such as size_unit = "1k")",
          cell));
    cell = fmt::format("{:.0f}", bytes);
  }
  return settings::size(0, flows::Load::max_size)(cell);
}

double share_in(std::string cell, bool percentages) {
  const bool has_sign = cell.ends_with('%');
  if (has_sign) cell.resize(cell.find_last_not_of("% \xC2\xA0") + 1);
  std::ranges::replace(cell, ',', '.');
  return parse_number(cell) / (has_sign || percentages ? 100 : 1);
}

/// The two workloads that most simulators ship count in packets or kilobytes, and their files do not say so.
std::optional<std::string_view> known_workload_in(const SizePoints& points) {
  const auto has = [&](std::uint32_t size, double share) {
    return std::ranges::any_of(
        points, [&](const auto& point) { return point.size == size && std::abs(point.share - share) < 1e-4; });
  };
  if (has(133, 0.6) && has(667, 0.7)) return "the web search workload in packets; add size_unit = 1460";
  if (has(267, 0.9) && has(2107, 0.95)) return "the data mining workload in packets; add size_unit = 1460";
  if (has(80, 0.53) && has(10'000, 0.97)) return "the web search workload in kilobytes; add size_unit = 1000";
  return std::nullopt;
}

/// Only the listed sizes, and none between them.
SizePoints as_steps(const SizePoints& points) {
  SizePoints steps;
  for (const flows::Sizes::Point& point : points) {
    if (!steps.empty()) steps.push_back({point.size, steps.back().share});
    steps.push_back(point);
  }
  return steps;
}

/// Shares that were interpolated by hand may fall back a little, as in Homa's web search file. Homa never draws such
/// rows.
void level_dips(SizePoints& points) {
  constexpr double deepest_dip = 0.02;
  for (std::size_t index = 1; index < points.size(); ++index)
    if (const double dip = points[index - 1].share - points[index].share; dip > 0 && dip <= deepest_dip)
      points[index].share = points[index - 1].share;
}

class SizeFileParser {
 public:
  explicit SizeFileParser(std::optional<std::uint32_t> unit) : unit_(unit) {}

  flows::Sizes parse(const SizeTable& table) {
    if (!unit_ && table.unit) refuse_unit(*table.unit, table);
    SizePoints points = points_of(table.rows);
    if (!unit_) check_for_bytes(table, points);
    if (table.first_number) level_dips(points);
    check_order(table.rows, points);
    return table.first_number ? fit_to(*table.first_number, points) : flows::Sizes(points);
  }

  /// Where an error is.
  std::size_t line = 0;

 private:
  void refuse_unit(const SizeTable::Text& unit, const SizeTable& table) {
    const auto has_own_unit = [](const SizeTable::Row& row) { return row.size == "0" || !is_digit(row.size.back()); };
    if (std::ranges::all_of(table.rows, has_own_unit)) return;
    line = unit.line;
    std::string way_out = fmt::format("add size_unit = {} to the flow, or whatever one of them holds", segment_bytes);
    if (unit.text == "bits") way_out = "convert them";
    if (unit.text.find('b') != std::string::npos && unit.text != "bits")
      way_out = fmt::format(R"(add size_unit = "1{}" to the flow)", unit.text[0] == 'k' ? 'k' : 'M');
    throw std::invalid_argument(
        fmt::format(R"(the header says "{}", but sizes are read as bytes; {}. If they are bytes, give size_unit = 1)",
                    unit.text, way_out));
  }

  void check_for_bytes(const SizeTable& table, const SizePoints& points) {
    line = table.rows.front().line;
    if (const std::optional<std::string_view> workload = known_workload_in(points))
      throw std::invalid_argument(fmt::format("the unit is not bytes: this is {} to the flow", *workload));
    if (table.is_from_ns2 && points.back().size <= flows::Load::max_size / segment_bytes)
      throw std::invalid_argument(
          fmt::format("three columns are ns-2's form, which does not name its unit; add size_unit = {} to the flow if "
                      "the sizes are packets, or size_unit = 1 if they are bytes",
                      segment_bytes));
  }

  SizePoints points_of(const std::vector<SizeTable::Row>& rows) {
    char decimal = 0;
    for (const SizeTable::Row& row : rows)
      if (const std::size_t mark = row.share.find_first_of(".,"); mark != std::string::npos) decimal = row.share[mark];

    line = rows.back().line;
    const double last = share_in(rows.back().share, false);
    const bool percentages = last > 50;
    const double whole = percentages ? last / 100 : last;
    if (std::abs(whole - 1) > 1e-3)
      throw std::invalid_argument(fmt::format(
          R"(the last share is {}; shares are cumulative, so it must be 1 or 100%. They go in the second column, or in one that a header names "cdf")",
          rows.back().share));

    SizePoints points;
    for (const SizeTable::Row& row : rows) {
      line = row.line;
      if (row.share.ends_with('%') != rows.back().share.ends_with('%') && !percentages &&
          share_in(row.share, false) != 0)
        throw std::invalid_argument("some shares have a % sign and some do not; give all or none one");
      points.push_back({size_in(row.size, decimal, unit_), share_in(row.share, percentages) / whole});
    }
    points.back().share = 1;
    return points;
  }

  void check_order(const std::vector<SizeTable::Row>& rows, const SizePoints& points) {
    for (std::size_t index = 0; index < points.size(); ++index) {
      line = rows[index].line;
      const flows::Sizes::Point before = index == 0 ? flows::Sizes::Point{} : points[index - 1];
      if (points[index].size < before.size)
        throw std::invalid_argument("this size is below the one before; sort the rows by size");
      if (points[index].share < before.share)
        throw std::invalid_argument(
            "this share is below the one before; give the share of all messages up to each size");
    }
  }

  /// Homa draws only the listed sizes, and other tools those between them too. The mean tells which is meant.
  flows::Sizes fit_to(const SizeTable::Text& first_number, const SizePoints& points) {
    line = first_number.line;
    const double number = parse_number(first_number.text);
    const flows::Sizes listed(as_steps(points));
    flows::Sizes between(points);
    const auto miss = [&](const flows::Sizes& sizes) { return std::abs(sizes.mean() - number * unit_.value_or(1)); };
    const flows::Sizes& nearer = miss(listed) <= miss(between) ? listed : between;
    if (miss(nearer) <= 0.02 * nearer.mean()) return nearer;
    if (number == static_cast<double>(points.size())) return between;
    throw std::invalid_argument(
        fmt::format("a number alone on the first line is the mean, but the rows' mean is {:.6g}; write that, or take "
                    "the line out to draw sizes between the rows too",
                    listed.mean() / unit_.value_or(1)));
  }

  std::optional<std::uint32_t> unit_;
};

}  // namespace

flows::Sizes parse_size_file(std::string_view text, const std::string& file, std::optional<std::uint32_t> unit) {
  SizeFileParser parser(unit);
  try {
    return parser.parse(read_size_table(text));
  } catch (const std::invalid_argument& error) {
    const auto* in_table = dynamic_cast<const SizeFileError*>(&error);
    throw std::invalid_argument(
        fmt::format("{}:{}: {}", file, in_table != nullptr ? in_table->line : parser.line, error.what()));
  }
}

const flows::Sizes& SizeFiles::read(std::string_view name, std::optional<std::uint32_t> unit) {
  const std::filesystem::path file = folder_ / name;
  if (const auto found = read_.find({file, unit}); found != read_.end()) return found->second;
  return read_.emplace(std::pair(file, unit), parse_size_file(settings::read_named_text(file), file, unit))
      .first->second;
}

}  // namespace uroce::scenario
