#pragma once

#include <string_view>
#include <system_error>

#include <uroce/json/json.hpp>

// Results go to standard output through these calls, which throw OutputError when it is closed or full.
namespace uroce::cli {

struct OutputError : std::system_error {
  using std::system_error::system_error;
};

void print_text(std::string_view text);
void print_line(std::string_view line);
/// On one line.
void print_json(const Json& json);
/// Output to a pipe or file is held back until this call, which `main` makes last.
void flush_output();

/// "PROGRAM: MESSAGE" on standard error.
void print_note(std::string_view message);

}  // namespace uroce::cli
