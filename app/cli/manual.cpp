#include "manual.hpp"

#include <fmt/format.h>

namespace uroce::cli {
namespace {

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char letter : text) {
    if (letter == '-' || letter == '\\') escaped += '\\';
    escaped += letter == '\\' ? 'e' : letter;
  }
  return escaped;
}

std::string argument_list(const Command& command) {
  std::string list;
  for (const Positional& positional : command.positionals)
    list += fmt::format(".TP\n\\fI{}\\fR\n{}\n", roff(positional.name), roff(positional.help));
  for (const Option& option : command.options)
    if (!option.hidden)
      list += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(option.names), roff(option.value_name),
                          roff(option.help));
  return list;
}

std::string command_sections(const Command& parent, const std::string& typed) {
  std::string sections;
  for (const Command& command : parent.subcommands) {
    if (command.hidden) continue;
    const std::string name = typed + ' ' + command.name;
    sections += fmt::format(".SS {}\n{}\n{}{}", roff(name), roff(command.help), argument_list(command),
                            command_sections(command, name));
  }
  return sections;
}

}  // namespace

std::string manual_page(const Command& root, std::string_view version) {
  const bool has_commands = !root.subcommands.empty();
  return fmt::format(R"(.TH {name} 1 "" "uroce {version}"
.SH NAME
{name} \- {help}
.SH SYNOPSIS
.B {name}
{command}[\fIOPTIONS\fR]
.SH OPTIONS
{options}.TP
\fB\-\-json\fR
Print the result, or the error, as JSON
.TP
\fB\-\-help\fR, \fB\-\-version\fR
Print that, and exit
{commands}.SH EXIT STATUS
0 is success, 1 a failed run or a finding, and 2 bad usage or input.
.SH SEE ALSO
The manual is in \fIshare/doc/uroce\fR, and examples are in \fIshare/uroce\fR, beside this program's \fIbin\fR.
)",
                     fmt::arg("name", root.name), fmt::arg("version", version), fmt::arg("help", roff(root.help)),
                     fmt::arg("command", has_commands ? "\\fICOMMAND\\fR " : ""),
                     fmt::arg("options", argument_list(root)),
                     fmt::arg("commands", has_commands ? ".SH COMMANDS\n" + command_sections(root, root.name) : ""));
}

}  // namespace uroce::cli
