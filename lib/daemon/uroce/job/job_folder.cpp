#include "job_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <uroce/base/runtime_folder.hpp>
#include <uroce/base/text.hpp>

namespace uroce::job {
namespace {

constexpr std::string_view job_prefix = "job-";
constexpr const char* job_lock = "job.lock";

FileDescriptor opened_and_locked(const std::filesystem::path& path, int flags, int how) {
  FileDescriptor file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC | flags, S_IRUSR));
  return flock(file.get(), how) == 0 ? std::move(file) : FileDescriptor();
}

}  // namespace

JobFolder::JobFolder() {
  const std::filesystem::path parent = runtime_folder();
  const FileDescriptor parent_lock = opened_and_locked(parent, 0, LOCK_EX);
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(parent))
    if (entry.path().filename().native().starts_with(job_prefix) &&
        opened_and_locked(entry.path() / job_lock, 0, LOCK_EX | LOCK_NB))
      std::filesystem::remove_all(entry, ignored);

  std::string name = (parent / job_prefix).native() + "XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw_errno("cannot make a folder in " + printable(parent.native()));
  path_ = name;
  lock_ = opened_and_locked(path_ / job_lock, O_CREAT, LOCK_EX);
}

JobFolder::~JobFolder() {
  lock_ = {};
  std::error_code ignored;
  if (opened_and_locked(path_ / job_lock, 0, LOCK_EX | LOCK_NB)) std::filesystem::remove_all(path_, ignored);
}

}  // namespace uroce::job
