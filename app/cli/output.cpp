#include "output.hpp"

#include <cerrno>
#include <cstdio>

#include <uroce/base/text.hpp>

namespace uroce::cli {
namespace {

void check_output() {
  if (std::ferror(stdout) != 0) throw OutputError(errno, std::generic_category(), "cannot write to standard output");
}

}  // namespace

void print_text(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  check_output();
}

void print_line(std::string_view line) {
  print_text(line);
  print_text("\n");
}

void print_json(const Json& json) { print_line(json_text(json)); }

void flush_output() {
  std::fflush(stdout);
  check_output();
}

void print_note(std::string_view message) {
  std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, printable(message).c_str());
}

}  // namespace uroce::cli
