// Wireshark's own library for containers is under the GPL, so its editcap runs as a program and hands over pcapng.
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <vector>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/text.hpp>

#include "record_reader.hpp"

namespace uroce::inspect {
namespace {

class EditcapProcess : Pinned {
 public:
  EditcapProcess() = default;
  ~EditcapProcess() {
    if (child_ == 0) return;
    kill(child_, SIGKILL);
    waitpid(child_, nullptr, 0);
  }

  /// Returns its output.
  File start(int input, const std::vector<std::string>& options) {
    std::array<int, 2> ends{};
    if (!messages_ || pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot run editcap");
    const FileDescriptor output(ends[1]);
    File result(fdopen(ends[0], "rb"), std::fclose);
    std::vector<std::string> words{"editcap", "-F", "pcapng", "/dev/stdin", "-"};
    words.insert(words.begin() + 1, options.begin(), options.end());
    std::vector<char*> pointers(words.size() + 1);
    std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, messages_.get(), STDERR_FILENO);
    const int error = posix_spawnp(&child_, pointers[0], &actions, nullptr, pointers.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error == 0) return result;
    child_ = 0;
    throw Damage(fmt::format("other formats need Wireshark's editcap ({}), which is in the package wireshark-common",
                             std::strerror(error)));
  }

  /// For when its output has ended. Throws what it met.
  void finish() {
    int status = 0;
    if (child_ != 0) waitpid(std::exchange(child_, 0), &status, 0);
    std::string text(512, '\0');
    text.resize(std::max<ssize_t>(0, pread(messages_.get(), text.data(), text.size(), 0)));
    std::ranges::replace(text, '\n', ' ');
    constexpr std::string_view input_name = " \"/dev/stdin\"";
    if (const std::size_t at = text.find(input_name); at != std::string::npos) text.erase(at, input_name.size());
    if (text.find("cut short") != std::string::npos) throw CutOff();
    // It ends with status 0 even when it could read only a part.
    if (status != 0 || text.find("The file") != std::string::npos)
      throw Damage(text.empty() ? "editcap failed" : std::string(trim(text)));
  }

 private:
  FileDescriptor messages_{memfd_create("editcap", MFD_CLOEXEC)};
  pid_t child_ = 0;
};

class EditcapReader final : public RecordReader {
 public:
  /// It reads the first frame at once, since only that shows whether editcap can convert the file.
  EditcapReader(int descriptor, const std::vector<std::string>& options) {
    try {
      records_ = read_pcapng(process_.start(descriptor, options));
    } catch (const CutOff&) {
      process_.finish();
      throw;
    }
    if (CapturedFrame frame; read(frame)) first_ = frame;
  }

  bool next(CapturedFrame& frame) override {
    if (!first_) return read(frame);
    frame = *first_;
    first_.reset();
    return true;
  }

 private:
  bool read(CapturedFrame& frame) {
    if (records_->next(frame)) return true;
    process_.finish();
    return false;
  }

  EditcapProcess process_;
  std::unique_ptr<RecordReader> records_;
  std::optional<CapturedFrame> first_;
};

}  // namespace

std::unique_ptr<RecordReader> read_through_editcap(int descriptor) {
  try {
    return std::make_unique<EditcapReader>(descriptor, std::vector<std::string>{});
  } catch (const Damage& damage) {
    if (std::string_view(damage.what()).find("can't be written") == std::string_view::npos) throw;
  }
  // Some formats give each frame a link type of its own, and editcap converts those only when it is told one.
  return std::make_unique<EditcapReader>(descriptor, std::vector<std::string>{"-T", "ether"});
}

}  // namespace uroce::inspect
