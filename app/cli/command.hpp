#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <uroce/base/file_set.hpp>

// How a subcommand describes itself. Only command_line.cpp includes CLI11, which is slow to compile.
namespace uroce::cli {

/// What a command does with the file that an argument names.
struct FileUse {
  enum class Kind : std::uint8_t { none, input, output, output_or_stdout };

  /// `role` is like "the scenario".
  static FileUse input(std::string role) { return {Kind::input, std::move(role)}; }
  static FileUse output() { return {Kind::output}; }
  /// An output that makes sense as /dev/stdout too.
  static FileUse output_or_stdout() { return {Kind::output_or_stdout}; }

  Kind kind = Kind::none;
  std::string role{};
};

struct Option {
  /// "-s,--size". The long name is its key in `Arguments`.
  std::string names;
  /// "SIZE". Empty for a flag, and in brackets if the value may be left out.
  std::string value_name;
  std::string help;
  bool repeatable = false;
  /// Left out of the help.
  bool hidden = false;
  FileUse file{};
};

inline Option file_option(std::string names, FileUse use, std::string help) {
  return {.names = std::move(names), .value_name = "FILE", .help = std::move(help), .file = std::move(use)};
}

struct Positional {
  /// "FILE", which is also its key in `Arguments`.
  std::string name;
  std::string help;
  bool required = true;
  /// It is all the words after `--`, exactly as given.
  bool takes_rest = false;
  /// It takes any number of words, which options may stand between.
  bool repeatable = false;
  FileUse file{};
};

/// What the user gave, as text, under keys such as "--size" and "FILE".
class Arguments {
 public:
  void add(const std::string& key, const std::vector<std::string>& values) { values_[key] = values; }
  /// For each value on the command line, in order.
  void note_order(std::string key) { order_.push_back(std::move(key)); }

  bool has(const std::string& key) const { return values_.contains(key); }
  /// Every command takes --json.
  bool json() const { return has("--json"); }
  std::vector<std::string> all(const std::string& key) const {
    return has(key) ? values_.at(key) : std::vector<std::string>();
  }
  std::string text(const std::string& key, const std::string& otherwise = "") const {
    return has(key) ? values_.at(key).back() : otherwise;
  }

  /// The value as `parse` reads it, if given. A std::invalid_argument from `parse` gains the option's name.
  template <typename Parser>
  auto parsed(const std::string& key, const Parser& parse) const -> std::optional<decltype(parse(key))> {
    if (!has(key)) return std::nullopt;
    try {
      return parse(text(key));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(key + ": " + error.what());
    }
  }

  /// A copy for each time that `key` is given, or one if it is not. Each has only those `dependents` that follow its
  /// `key`. Throws std::invalid_argument for one that precedes the first of several.
  std::vector<Arguments> split_at(const std::string& key, const std::vector<std::string>& dependents) const;

  /// Throws std::invalid_argument if an output is also an input or another output.
  void use_file(const std::string& key, const FileUse& use);
  /// Those that the command line names. A command that learns of more adds them to a copy.
  const FileSet& files() const { return files_; }

 private:
  std::map<std::string, std::vector<std::string>> values_;
  std::vector<std::string> order_;
  FileSet files_;
};

struct Command {
  std::string name;
  std::string help;
  std::vector<Option> options{};
  std::vector<Positional> positionals{};
  std::vector<Command> subcommands{};
  /// Returns the exit status, or throws: std::invalid_argument for status 2, anything else for 1. Where it is empty,
  /// the user must name a subcommand.
  std::function<int(const Arguments&)> run{};
  /// Left out of the help.
  bool hidden = false;
};

/// A program's whole `main`: runs the command that the arguments name, and reports its failure.
int run_program(const Command& root, int argc, char** argv);

}  // namespace uroce::cli
