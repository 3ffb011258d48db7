#include "system.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <iterator>
#include <sstream>
#include <thread>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/text.hpp>
#include <uroce/mlx5/system_files.hpp>

namespace uroce::doctor {
namespace {

bool exits_well_in_time(pid_t child) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 5s;
  int status = -1;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      // It is not waited for: inside a stuck driver it would not die.
      kill(child, SIGKILL);
      return false;
    }
    std::this_thread::sleep_for(2ms);
  }
  return status == 0;
}

std::optional<std::string> output_of(std::vector<std::string> command) {
  std::vector<char*> pointers(command.size() + 1);
  std::ranges::transform(command, pointers.begin(), [](std::string& word) { return word.data(); });
  const FileDescriptor output(memfd_create("output", MFD_CLOEXEC));
  if (!output) return std::nullopt;

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error = posix_spawn(&child, pointers.front(), &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0 || !exits_well_in_time(child)) return std::nullopt;

  std::string text(4096, '\0');
  text.resize(std::max<ssize_t>(0, pread(output.get(), text.data(), text.size(), 0)));
  return text;
}

}  // namespace

std::vector<std::string> System::words_after(const std::string& file, std::string_view label) const {
  for (const std::string& line : mlx5::read_lines(path(file)))
    if (line.starts_with(label)) return split_words(line.substr(label.size()));
  return {};
}

bool System::has_capability(int number) const {
  const std::vector<std::string> words = words_after("proc/self/status", "CapEff:");
  return !words.empty() && (std::strtoull(words.front().c_str(), nullptr, 16) >> number & 1) != 0;
}

std::optional<std::uint64_t> System::lock_limit() const {
  const std::vector<std::string> words = words_after("proc/self/limits", "Max locked memory");
  if (words.empty() || words.front() == "unlimited" || has_capability(CAP_IPC_LOCK)) return std::nullopt;
  return std::strtoull(words.front().c_str(), nullptr, 10);
}

std::string System::program() const {
  std::error_code error;
  const std::filesystem::path file = std::filesystem::read_symlink(path("proc/self/exe"), error);
  return error ? "\"$(command -v uroce)\"" : shell_word(printable(file.native()));
}

std::optional<std::vector<std::string>> System::ask(const std::string& tool, std::vector<std::string> arguments) const {
  // A user's PATH often lacks these folders.
  for (const std::string folder : {"usr/sbin/", "sbin/", "usr/bin/"}) {
    if (!mlx5::is_present(path(folder + tool))) continue;
    arguments.insert(arguments.begin(), path(folder + tool));
    const std::optional<std::string> output = output_of(arguments);
    return output ? std::optional(split_words(*output)) : std::nullopt;
  }
  return std::nullopt;
}

std::vector<std::string> split_words(const std::string& text) {
  std::istringstream stream(text);
  std::vector<std::string> words;
  for (std::string word; stream >> word;) words.push_back(printable(word));
  return words;
}

std::string shell_word(const std::string& text) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("-_./:").find(letter) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return text;
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return quoted + "'";
}

}  // namespace uroce::doctor
