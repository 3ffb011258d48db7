#include "json_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <iconv.h>
#include <nlohmann/json.hpp>
#include <sys/stat.h>

#include <cstring>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/text.hpp>

namespace uroce::views {
namespace {

constexpr std::size_t largest_json_file = 512 << 20;
constexpr std::size_t largest_parsed_size = std::size_t{2} << 30;
constexpr int deepest_json = 32;

std::string utf8_from_utf16(std::string text) {
  std::string converted(text.size() / 2 * 3, '\0');
  char* from = text.data();
  char* to = converted.data();
  std::size_t unread = text.size();
  std::size_t room = converted.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) != -1) {
    iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
  }
  if (unread != 0) throw std::invalid_argument("it starts as UTF-16, but cannot be read as that; save it as UTF-8");
  converted.resize(converted.size() - room);
  return converted;
}

/// Before parsing, since the parser has no limits of its own.
void check_json_extent(std::string_view text) {
  int depth = 0;
  std::size_t parsed_size = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') in_string = !in_string;
    if (letter == '\\') ++at;
    if (in_string) continue;
    const bool opens = letter == '[' || letter == '{';
    if (opens && ++depth > deepest_json)
      throw std::invalid_argument(fmt::format("it is nested over {} levels deep, and no report is", deepest_json));
    if (letter == ']' || letter == '}') --depth;
    if (letter == ',') parsed_size += 32;
    if (opens || letter == ':' || letter == '"') parsed_size += 64;
    if (parsed_size > largest_parsed_size) throw std::invalid_argument("it has more values than any report");
  }
}

}  // namespace

std::string read_json_text(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw std::invalid_argument(std::strerror(errno));
  const auto check_size = [](std::size_t size) {
    if (size > largest_json_file)
      throw std::invalid_argument(fmt::format("it is over {}, and no report is", format_size(largest_json_file)));
  };
  struct stat status{};
  if (fstat(file.get(), &status) == 0) check_size(status.st_size);
  std::string text;
  std::array<char, 65536> piece{};
  while (const ssize_t count = read(file.get(), piece.data(), piece.size())) {
    if (count < 0) throw std::invalid_argument(std::strerror(errno));
    check_size(text.size() + count);
    text.append(piece.data(), count);
  }
  return text;
}

nlohmann::json parse_json_text(std::string text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) text = utf8_from_utf16(std::move(text));
  if (trim(text).empty()) throw std::invalid_argument("it is empty");
  if (text.find('\0') != std::string::npos)
    throw std::invalid_argument("it is not UTF-8 text; unpack it if it is compressed, or save it as UTF-8");
  check_json_extent(text);
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    throw std::invalid_argument(fmt::format("it is not JSON ({}); save what --json prints, and nothing else",
                                            printable(message.substr(message.find(' ') + 1, 200))));
  }
}

}  // namespace uroce::views
