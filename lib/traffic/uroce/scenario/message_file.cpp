#include "message_file.hpp"

#include <fmt/format.h>

#include <cmath>

#include <uroce/settings/parsers.hpp>
#include <uroce/settings/word_reader.hpp>

#include "scenario.hpp"
#include "values.hpp"

namespace uroce::scenario {
namespace {

using settings::WordReader;

std::uint32_t node_in(std::string_view word) {
  return check_range("a host's ID", parse_integer(word), 0, fabric::max_hosts + fabric::max_switches);
}

std::uint32_t message_size_in(std::string_view word) { return settings::size(0, flows::Load::max_size)(word); }

Time start_in(std::string_view word, double unit) {
  const double seconds = parse_number(word) * unit;
  if (std::isnan(seconds) || seconds < 0 || seconds > 30 * 86400.0)
    throw std::invalid_argument("a start must be from 0 to 30 days");
  return Time(std::llround(seconds * 1e9));
}

void add_message(MessageFile& file, const MessageFile::Message& message) {
  if (message.source == message.destination)
    throw std::invalid_argument(fmt::format("host {} would send to itself; remove this flow", message.source));
  file.messages.push_back(message);
}

/// Whatever follows the counted rows is left unread, as in HPCC.
MessageFile read_hpcc_flows(WordReader& words, std::optional<double> unit) {
  MessageFile file;
  const std::size_t count =
      check_range("the number of flows", parse_integer(words.take("the number of flows")), 1, max_listed_messages);
  if (!words.is_at_line_end())
    throw std::invalid_argument(
        "HPCC's flow file starts with the number of flows alone, and htsim's matrix with \"Nodes\"");
  while (file.messages.size() < count) {
    if (words.peek().empty())
      throw std::invalid_argument(
          fmt::format("the first line announces {} flows, and there are {}; correct it", count, file.messages.size()));
    const auto cell = [&] {
      if (words.is_at_line_end())
        throw std::invalid_argument("a flow has six values: source, destination, priority, port, bytes and start");
      return words.take("a value");
    };
    MessageFile::Message message{node_in(cell()), node_in(cell())};
    const auto priority = static_cast<std::uint8_t>(check_range("the priority", parse_integer(cell()), 0, 7));
    if (file.priority.value_or(priority) != priority)
      throw std::invalid_argument(
          "the flows of one file share a priority; give each priority a file and a [[flow]] of its own");
    file.priority = priority;
    cell();
    message.size = message_size_in(cell());
    message.start = start_in(cell(), unit.value_or(1));
    add_message(file, message);
  }
  // HPCC's own files end with a line of text.
  file.has_uncounted_rows = words.peek().find_first_of("0123456789") == 0;
  return file;
}

[[noreturn]] void refuse_triggers() {
  throw std::invalid_argument(R"(triggers are not read; write the order down as [[collective]] tables with "after")");
}

MessageFile::Message read_connection_line(WordReader& words, std::optional<double> unit) {
  const std::string_view ends = words.take("a connection");
  const std::size_t arrow = ends.find("->");
  MessageFile::Message message{node_in(ends.substr(0, arrow)), node_in(ends.substr(arrow + 2))};
  bool has_size = false;
  while (!words.is_at_line_end()) {
    const std::string key = to_lower(words.take("a key"));
    if (key.ends_with("trigger")) refuse_triggers();
    if (key != "id" && key != "start" && key != "size")
      throw std::invalid_argument(
          fmt::format(R"("{}" is not read; a connection may have "id", "start" and "size")", key));
    if (words.is_at_line_end()) throw std::invalid_argument(fmt::format("\"{}\" has no value", key));
    const std::string_view value = words.take("a value");
    if (key == "size") message.size = message_size_in(value);
    has_size |= key == "size";
    if (key != "start") continue;
    // htsim reads microseconds, and some of its own generators write picoseconds.
    if (!unit && parse_number(value) >= 1e6)
      throw std::invalid_argument(
          R"(this start may be in microseconds or in picoseconds; add time_unit = "us" or "ps" to the flow)");
    message.start = start_in(value, unit.value_or(1e-6));
  }
  if (!has_size) throw std::invalid_argument("this connection has no size; add one, as in size 2000000");
  return message;
}

MessageFile read_htsim_matrix(WordReader& words, std::optional<double> unit) {
  MessageFile file;
  std::size_t announced = 0;
  while (!words.peek().empty()) {
    if (words.peek().find("->") != std::string_view::npos) {
      if (file.messages.size() == announced)
        throw std::invalid_argument(R"(there are more connections than "Connections" announces; correct it)");
      add_message(file, read_connection_line(words, unit));
      continue;
    }
    const std::size_t key =
        settings::parse_choice(words.take("a key"), {"nodes", "connections", "triggers", "failures"});
    const std::uint64_t count = parse_integer(words.take("a number"));
    if (key == 1)
      announced = check_range("the number of connections", count, file.messages.size() + 1, max_listed_messages);
    if (key == 2 && count != 0) refuse_triggers();
    if (key == 3 && count != 0)
      throw std::invalid_argument(R"(failures are not read; give a [[fabric.link]] a "fail_at")");
  }
  if (file.messages.size() != announced || announced == 0)
    throw std::invalid_argument(
        fmt::format(R"("Connections" announces {}, and there are {}; correct it)", announced, file.messages.size()));
  return file;
}

}  // namespace

MessageFile MessageFile::parse(std::string_view text, const std::string& file, std::optional<double> unit) {
  return WordReader::read(text, file, [&](WordReader& words) {
    return to_lower(words.peek()) == "nodes" ? read_htsim_matrix(words, unit) : read_hpcc_flows(words, unit);
  });
}

}  // namespace uroce::scenario
