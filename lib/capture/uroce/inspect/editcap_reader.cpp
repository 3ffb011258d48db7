// Wireshark's own library for containers is under the GPL, so its editcap runs as a program and hands over pcapng.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <array>
#include <vector>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/text.hpp>
#include <uroce/process/child_process.hpp>

#include "record_reader.hpp"

namespace uroce::inspect {
namespace {

class EditcapProcess : Pinned {
 public:
  EditcapProcess() = default;
  ~EditcapProcess() {
    if (child_) child_->stop();
  }

  /// Returns its output.
  File start(int input, const std::vector<std::string>& options) {
    std::array<int, 2> ends{};
    if (!messages_ || pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot run editcap");
    const FileDescriptor output(ends[1]);
    File result(fdopen(ends[0], "rb"), std::fclose);
    std::vector<std::string> words{"editcap", "-F", "pcapng", "/dev/stdin", "-"};
    words.insert(words.begin() + 1, options.begin(), options.end());
    const std::map<int, int> streams{
        {STDIN_FILENO, input}, {STDOUT_FILENO, output.get()}, {STDERR_FILENO, messages_.get()}};
    try {
      child_.emplace(words, ChildOptions{.descriptors = streams});
    } catch (const std::system_error& failure) {
      throw Damage(fmt::format("other formats need Wireshark's editcap ({}), which is in the package wireshark-common",
                               failure.code().message()));
    }
    return result;
  }

  /// For when its output has ended. Throws what it met.
  void finish() {
    const int status = child_ ? child_->wait() : 0;
    child_.reset();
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
  std::optional<ChildProcess> child_;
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
