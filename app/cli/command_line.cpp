#include <CLI/CLI.hpp>
#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <span>

#include <uroce/base/text.hpp>

#include "command.hpp"
#include "manual.hpp"
#include "output.hpp"

namespace uroce::cli {
namespace {

constexpr int exit_failed_run = 1;
constexpr int exit_bad_usage = 2;

void declare(CLI::App& parser, const Command& command, std::span<char*> words) {
  for (const Positional& positional : command.positionals) {
    CLI::Option* declared =
        parser.add_option(positional.name)->description(positional.help)->required(positional.required);
    if (positional.takes_rest || positional.repeatable) declared->expected(0, -1)->allow_extra_args();
  }
  for (const Option& option : command.options) {
    CLI::Option* declared = option.value_name.empty() ? parser.add_flag(option.names)->disable_flag_override()
                                                      : parser.add_option(option.names)->type_name(option.value_name);
    declared->description(option.help);
    if (option.value_name.starts_with('[')) declared->expected(0, 1);
    if (option.repeatable) declared->take_all();
    if (option.hidden) declared->group("");
  }
  parser.add_flag("--json")->description("Print the result, or the error, as JSON")->disable_flag_override();
  parser.require_subcommand(0, 1);
  for (const Command& subcommand : command.subcommands) {
    CLI::App* nested = parser.add_subcommand(subcommand.name, subcommand.help);
    nested->group(subcommand.hidden ? "" : "Commands");
    // Declaring every command's options would take a third of a short run.
    if (std::ranges::find(words, subcommand.name) != words.end()) declare(*nested, subcommand, words);
  }
}

std::string subcommand_names(const Command& command) {
  std::string names;
  for (const Command& subcommand : command.subcommands)
    if (!subcommand.hidden) names += (names.empty() ? "" : ", ") + subcommand.name;
  return names;
}

/// "uroce bench write": as far as the command line got.
std::string typed_command(const CLI::App& parser) {
  const auto chosen = parser.get_subcommands();
  return parser.get_name() + (chosen.empty() ? "" : " " + typed_command(*chosen.front()));
}

/// Gathers the arguments of each level, down to the subcommand that was named.
const Command* chosen_command(const CLI::App& parser, const Command& command, Arguments& arguments) {
  // get_name() is empty for a hidden option.
  const auto key_of = [](const CLI::Option* option) {
    return (option->get_positional() ? "" : "--") + option->get_single_name();
  };
  for (const CLI::Option* option : parser.get_options())
    if (option->count() > 0) arguments.add(key_of(option), option->results());
  for (const CLI::Option* option : parser.parse_order()) arguments.note_order(key_of(option));
  for (const Command& subcommand : command.subcommands)
    if (parser.got_subcommand(subcommand.name))
      return chosen_command(*parser.get_subcommand(subcommand.name), subcommand, arguments);
  return &command;
}

const Positional* rest_taken_by(const Command& root, std::string_view name) {
  const auto named = std::ranges::find(root.subcommands, name, &Command::name);
  if (named == root.subcommands.end() || named->positionals.empty()) return nullptr;
  return named->positionals.back().takes_rest ? &named->positionals.back() : nullptr;
}

int parse_and_run(const Command& root, int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--manual") {  // for the build
    print_text(manual_page(root, UROCE_VERSION));
    return 0;
  }
  CLI::App parser(root.help, root.name);
  parser.set_version_flag("--version", root.name + " " UROCE_VERSION, "Print the version and exit");
  declare(parser, root, std::span(argv, argc));
  const auto bad_usage = [&](const std::string& cause) {
    return std::invalid_argument(cause + "; see `" + typed_command(parser) + " --help`");
  };
  // CLI11 would read brackets and options in another program's words.
  const Positional* rest = argc > 1 ? rest_taken_by(root, argv[1]) : nullptr;
  char** const end = argv + argc;
  char** const own_end = rest != nullptr ? std::find(argv, end, std::string_view("--")) : end;
  try {
    parser.parse(static_cast<int>(own_end - argv), argv);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    parser.exit(request, text);
    print_line(trim(text.str()));
    return 0;
  } catch (const CLI::ParseError& error) {
    const bool lacks_dashes = rest != nullptr && own_end == end;
    // CLI11 lists the words that are left over backwards.
    const std::string cause = dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr
                                  ? CLI::ExtrasError(parser.remaining_for_passthrough(true)).what()
                                  : error.what();
    throw bad_usage(cause + std::string(lacks_dashes ? " (put `--` before the program)" : ""));
  }
  Arguments arguments;
  const Command& command = *chosen_command(parser, root, arguments);
  if (rest != nullptr && arguments.has(rest->name)) throw bad_usage("put `--` before the program");
  if (rest != nullptr && end - own_end > 1) arguments.add(rest->name, {own_end + 1, end});
  if (!command.run) throw bad_usage("name a command (" + subcommand_names(command) + ")");
  for (const Positional& positional : command.positionals) arguments.use_file(positional.name, positional.file);
  for (const Option& option : command.options)
    arguments.use_file(option.names.substr(option.names.rfind("--")), option.file);
  return command.run(arguments);
}

/// Read from the raw words, because a command line that does not parse needs the answer too.
bool wants_json(std::span<char*> words) {
  const auto end = std::ranges::find(words, std::string_view("--"));
  return std::find(words.begin(), end, std::string_view("--json")) != end;
}

int report_failure(const std::exception& error, bool json) {
  try {
    if (json) print_json({{"ok", false}, {"error", error.what()}});
    flush_output();
  } catch (const std::exception& output_error) {
    print_note(output_error.what());
  }
  print_note(error.what());
  return dynamic_cast<const std::invalid_argument*>(&error) != nullptr ? exit_bad_usage : exit_failed_run;
}

void guard_standard_streams() {
  // Otherwise the next file opened would take a closed stream's number, and be written to. Writes still fail.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  // A closed pipe becomes an error, so that destructors run. Unlike SIG_IGN, a handler does not pass to other programs.
  std::signal(SIGPIPE, [](int) {});
}

}  // namespace

std::vector<Arguments> Arguments::split_at(const std::string& key, const std::vector<std::string>& dependents) const {
  if (all(key).size() < 2) return {*this};
  Arguments common = *this;
  for (const std::string& dependent : dependents) common.values_.erase(dependent);
  common.values_.erase(key);
  std::vector<Arguments> parts;
  std::map<std::string, std::size_t> taken;
  for (const std::string& given : order_) {
    if (common.has(given)) continue;
    if (given == key) parts.push_back(common);
    if (parts.empty()) throw std::invalid_argument(fmt::format("put {} after the {} that it belongs to", given, key));
    parts.back().values_[given].push_back(values_.at(given).at(taken[given]++));
  }
  return parts;
}

void Arguments::use_file(const std::string& key, const FileUse& use) {
  if (use.kind == FileUse::Kind::none) return;
  for (const std::string& path : all(key)) {
    if (use.kind == FileUse::Kind::input)
      files_.add_input(path, use.role);
    else if (path.empty() || path.starts_with("--"))
      throw std::invalid_argument(key + ": name the file to write");
    else
      files_.add_output(path, key, use.kind == FileUse::Kind::output_or_stdout);
  }
}

int run_program(const Command& root, int argc, char** argv) {
  guard_standard_streams();
  try {
    const int status = parse_and_run(root, argc, argv);
    flush_output();
    return status;
  } catch (const OutputError& error) {
    if (error.code() != std::errc::broken_pipe) print_note(error.what());  // `| head` needs no message
    return exit_failed_run;
  } catch (const std::exception& error) {
    return report_failure(error, wants_json(std::span(argv, argc)));
  }
}

}  // namespace uroce::cli
