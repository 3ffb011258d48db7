#include "user_command.hpp"

#include <fcntl.h>
#include <sched.h>

#include <csignal>

#include <uroce/base/text.hpp>

namespace uroce::conformance {
namespace {

constexpr std::size_t max_output_bytes = 1 << 20;

std::array<FileDescriptor, 2> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

/// Read before DPDK pins the main thread, whose one CPU a child would inherit.
const cpu_set_t first_cpus = [] {
  cpu_set_t cpus{};
  sched_getaffinity(0, sizeof cpus, &cpus);
  return cpus;
}();

}  // namespace

UserCommand::UserCommand(const std::string& command, const std::vector<std::string>& variables) {
  auto [its_input, input] = make_pipe();
  auto [printed, its_output] = make_pipe();
  fcntl(printed.get(), F_SETFL, O_NONBLOCK);
  std::vector<std::string> words{"env"};
  words.insert(words.end(), variables.begin(), variables.end());
  words.insert(words.end(), {"sh", "-c", command});
  process_.emplace(std::move(words),
                   ChildOptions{.parent_death_signal = SIGTERM,
                                .descriptors = {{STDIN_FILENO, its_input.get()}, {STDOUT_FILENO, its_output.get()}},
                                .closes_other_descriptors = true,
                                .prepare = [] { sched_setaffinity(0, sizeof first_cpus, &first_cpus); }});
  input_ = std::move(input);
  printed_ = std::move(printed);
}

UserCommand::~UserCommand() {
  input_ = {};
  if (!process_ || process_->wait_for(std::chrono::seconds(1))) return;
  process_->send_signal(SIGTERM);
  process_->stop(std::chrono::seconds(5));
}

void UserCommand::poll() {
  // In this order, so that all is read of a command that has ended.
  if (!status_ && process_) status_ = process_->wait_for({});
  std::array<char, 1 << 16> chunk;
  for (std::size_t taken = 0; taken < max_output_bytes; taken += chunk.size()) {
    const ssize_t size = read(printed_.get(), chunk.data(), chunk.size());
    if (size <= 0) break;
    output_.append(chunk.data(), std::min<std::size_t>(size, max_output_bytes - output_.size()));
  }
}

std::optional<std::string> UserCommand::ready_line() const {
  for (const std::string_view line : split(std::string_view(output_).substr(0, output_.rfind('\n') + 1), '\n'))
    if (line == "ready" || line.starts_with("ready ")) return std::string(line.substr(5));
  return std::nullopt;
}

}  // namespace uroce::conformance
