#include "system.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <sstream>

#include <uroce/base/text.hpp>
#include <uroce/mlx5/system_files.hpp>
#include <uroce/process/child_process.hpp>

namespace uroce::doctor {
namespace {

std::optional<std::string> output_of(const std::vector<std::string>& command) try {
  const CapturedOutput output;
  const FileDescriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  ChildProcess tool(command, {.descriptors = {{STDOUT_FILENO, output.descriptor()}, {STDERR_FILENO, nowhere.get()}}});
  if (tool.wait_for(std::chrono::seconds(5)) != 0) return std::nullopt;
  return output.text();
} catch (const std::system_error&) {
  return std::nullopt;
}

}  // namespace

CapturedOutput::CapturedOutput() : file_(memfd_create("output", MFD_CLOEXEC)) {
  if (!file_) throw_errno("cannot make a file for a child's output");
}

std::string CapturedOutput::text(std::size_t most) const {
  struct stat status{};
  fstat(file_.get(), &status);
  std::string text(std::min<std::size_t>(status.st_size, most), '\0');
  text.resize(std::max<ssize_t>(0, pread(file_.get(), text.data(), text.size(), status.st_size - std::ssize(text))));
  return text;
}

std::string describe_end(int status) {
  if (!WIFSIGNALED(status)) return "exited with status " + std::to_string(WEXITSTATUS(status));
  const char* const name = sigabbrev_np(WTERMSIG(status));
  return name != nullptr ? std::string("was killed by SIG") + name : "was killed by a signal";
}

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

std::string rdma_core_version() {
  // It stays loaded, because it registers itself with libibverbs.
  void* const library = dlopen("libmlx5.so.1", RTLD_LAZY | RTLD_LOCAL);
  link_map* loaded = nullptr;
  if (library == nullptr || dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) != 0) return "";
  std::error_code error;
  const std::string file = std::filesystem::canonical(loaded->l_name, error).filename();
  // As in libmlx5.so.1.24.44.0, where 1.24 is the version of its interface.
  const std::vector<std::string_view> parts = split(file, '.');
  return parts.size() == 6 ? printable(std::string(parts[4]) + '.' + std::string(parts[5])) : "";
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
