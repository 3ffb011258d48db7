#include "explanation.hpp"

#include <fmt/color.h>
#include <fmt/format.h>

#include <uroce/base/joined.hpp>
#include <uroce/base/wrapped.hpp>

#include "bit_diagram.hpp"
#include "icrc_steps.hpp"
#include "overhead.hpp"

namespace uroce::explain {
namespace {

using Headers = std::vector<std::span<const Field>>;

constexpr std::size_t dump_row_bytes = 16;

std::string indented(std::string_view lines, std::string_view indent) {
  std::string text;
  for (bool starts_line = true; const char letter : lines) {
    if (starts_line) text += indent;
    text += letter;
    starts_line = letter == '\n';
  }
  return text;
}

std::string extent_of(std::span<const Field> header) {
  const std::size_t first = header.front().first_byte();
  const std::size_t last = header.back().end_byte() - 1;
  return first == last ? fmt::format("byte {}", first) : fmt::format("bytes {} to {}", first, last);
}

std::string title_of(const Field& field) {
  const bool says_more = !field.header_title.starts_with(field.header);
  return says_more ? fmt::format("{}: {}", field.header, field.header_title) : std::string(field.header_title);
}

class Explainer {
 public:
  Explainer(const Dissection& dissection, const ExplanationStyle& style)
      : dissection_(dissection), style_(style), fields_(fields_of(dissection)), headers_(by_header(fields_)) {}

  std::string text() const {
    std::string text = heading("The bytes") + dump(dissection_.captured(), headers_, "  ");
    for (std::size_t index = 0; index < headers_.size(); ++index) text += header_section(index);
    if (dissection_.is_roce()) text += icrc_section();
    if (dissection_.has_headers() && !dissection_.is_infiniband()) {
      text += '\n' + heading("Overhead");
      for (const std::string& sentence : Overhead(dissection_.packet()).sentences()) text += wrapped(sentence, "  ");
    }
    return text;
  }

 private:
  std::string painted(std::string_view text, std::size_t header) const {
    using enum fmt::terminal_color;
    static constexpr std::array colours{blue, green, cyan, magenta, yellow, red};
    return style_.coloured ? fmt::format(fg(colours[header % colours.size()]), "{}", text) : std::string(text);
  }

  std::string heading(std::string_view text) const {
    return (style_.coloured ? fmt::format(fmt::emphasis::bold, "{}", text) : std::string(text)) + '\n';
  }

  /// Each byte has its header's colour, and each row names the headers that start in it.
  std::string dump_row(Bytes bytes, std::size_t start, const Headers& headers) const {
    std::string row = fmt::format("{:04x} ", start);
    std::vector<std::string> names;
    for (std::size_t at = start; at < start + dump_row_bytes; ++at) {
      row += at % 8 == 0 && at != start ? "  " : " ";
      const std::string digits = at < bytes.size() ? hex_of(bytes.subspan(at, 1)) : "  ";
      const auto owner = std::ranges::find_if(headers, [&](auto header) { return at < header.back().end_byte(); });
      const std::size_t index = owner - headers.begin();
      row += owner == headers.end() ? digits : painted(digits, index);
      if (owner != headers.end() && at == owner->front().first_byte())
        names.push_back(painted(owner->front().header, index));
    }
    return std::string(trim(row + "  " + joined(names))) + '\n';
  }

  std::string dump(Bytes bytes, const Headers& headers, std::string_view indent) const {
    constexpr std::size_t head_bytes = 8 * dump_row_bytes;
    constexpr std::size_t tail_bytes = 2 * dump_row_bytes;
    const bool is_whole = style_.all_bytes || bytes.size() <= 24 * dump_row_bytes;
    std::string rows;
    for (std::size_t start = 0; start < bytes.size(); start += dump_row_bytes) {
      if (!is_whole && start == head_bytes) {
        start = (bytes.size() - tail_bytes) / dump_row_bytes * dump_row_bytes;
        rows += fmt::format("      ... {} more bytes, which --all shows\n", start - head_bytes);
      }
      rows += dump_row(bytes, start, headers);
    }
    return indented(rows, indent);
  }

  std::string header_section(std::size_t index) const {
    const std::span<const Field> header = headers_[index];
    const Field& first = header.front();
    std::string text = '\n' + heading(painted(fmt::format("{}, {}", title_of(first), extent_of(header)), index)) +
                       wrapped(first.header_purpose, "  ");
    if (first.purpose == first.header_purpose) return text + fmt::format("  = {}\n", first.value);
    text += '\n' + indented(bit_diagram(header), "  ") + '\n';
    for (const Field& field : header) {
      if (field.name == "Reserved" && field.number == 0U) continue;
      const std::string label = field.label.empty() ? "" : fmt::format(" ({})", field.label);
      text += fmt::format("  {}{} = {}\n", painted(field.name, index), label, field.value);
      text += wrapped(std::string(field.purpose) + (field.masked ? " The ICRC masks it." : ""), "      ");
    }
    return text;
  }

  std::string icrc_section() const {
    std::string text = '\n' + heading("The ICRC, step by step");
    const std::vector<IcrcStep> steps = icrc_steps(dissection_);
    for (std::size_t number = 0; const IcrcStep& step : steps)
      text += wrapped(step.text, steps.size() == 1 ? "  " : fmt::format("  {}. ", ++number)) +
              dump(step.bytes, {}, "     ");
    return text;
  }

  const Dissection& dissection_;
  ExplanationStyle style_;
  std::vector<Field> fields_;
  Headers headers_;
};

}  // namespace

std::string field_list(const Dissection& dissection) {
  const std::vector<Field> fields = fields_of(dissection);
  std::string text;
  for (const std::span<const Field> header : by_header(fields)) {
    text += fmt::format("  {}, {}\n", title_of(header.front()), extent_of(header));
    for (const Field& field : header) text += fmt::format("    {:<26} {}\n", field.key, field.value);
  }
  return text;
}

std::string transport_diagrams(const Dissection& dissection) {
  const std::vector<Field> fields = fields_of(dissection);
  std::string text;
  for (const std::span<const Field> header : by_header(fields)) {
    const bool has_begun = !text.empty() || header.front().header == "BTH" || header.front().header == "PFC";
    if (has_begun && header.front().purpose != header.front().header_purpose)
      text += title_of(header.front()) + '\n' + bit_diagram(header);
  }
  return text;
}

std::string explanation(const Dissection& dissection, const ExplanationStyle& style) {
  return Explainer(dissection, style).text();
}

}  // namespace uroce::explain
