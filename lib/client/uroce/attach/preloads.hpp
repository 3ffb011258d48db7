#pragma once

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <string_view>

#include <uroce/attach/variables.hpp>

// The libraries that `uroce run` preloads, and the programs that they cannot reach. Nothing here allocates, because it
// runs between vfork and exec.
namespace uroce::attach {

inline constexpr const char* hooks_library = "liburoce-redirect.so";
inline constexpr const char* verbs_library = "liburoce-verbs.so";
/// Without it, a program built with ASan refuses to start behind a preload.
inline constexpr const char* asan_option = "verify_asan_link_order=0";
/// In the job's folder. Each line names a program or library, and says why it has no device.
inline constexpr const char* lost_devices_file = "lost-devices";

using PathBuffer = std::array<char, PATH_MAX>;

/// Null if it is too long.
inline const char* join_path(std::string_view folder, std::string_view name, PathBuffer& into) {
  if (folder.size() + name.size() + 2 > into.size()) return nullptr;
  char* end = std::ranges::copy(folder, into.data()).out;
  *end++ = '/';
  *std::ranges::copy(name, end).out = '\0';
  return into.data();
}

/// The file that execvp would run, or null.
inline const char* find_in_path(const char* name, PathBuffer& room) {
  if (std::strchr(name, '/') != nullptr) return name;
  const char* path = std::getenv("PATH");
  for (std::string_view rest = path != nullptr ? path : "/bin:/usr/bin";;) {
    const std::string_view folder = rest.substr(0, rest.find(':'));
    const char* file = join_path(folder.empty() ? "." : folder, name, room);
    if (file != nullptr && access(file, X_OK) == 0) return file;
    if (folder.size() == rest.size()) return nullptr;
    rest.remove_prefix(folder.size() + 1);
  }
}

/// Whether the kernel would tell the loader to distrust the program's environment.
inline bool gains_privileges(const char* path, const struct stat& file) {
  const bool changes_user = (file.st_mode & S_ISUID) != 0 && file.st_uid != getuid();
  const bool changes_group = (~file.st_mode & (S_ISGID | S_IXGRP)) == 0 && file.st_gid != getgid();
  if (!changes_user && !changes_group && (getuid() == 0 || getxattr(path, "security.capability", nullptr, 0) <= 0))
    return false;
  struct statvfs mount{};
  return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1 && (statvfs(path, &mount) != 0 || (mount.f_flag & ST_NOSUID) == 0);
}

/// Most static programs are tools that want no device, and their children still get one. So only one that has
/// libibverbs in it counts.
inline bool is_static_verbs_program(int file, const ElfW(Ehdr) & header, std::size_t size) {
  for (int index = 0; index < header.e_phnum; ++index) {
    ElfW(Phdr) segment{};
    const auto offset = static_cast<off_t>(header.e_phoff + index * sizeof segment);
    if (pread(file, &segment, sizeof segment, offset) != sizeof segment || segment.p_type == PT_INTERP) return false;
  }
  void* const bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (bytes == MAP_FAILED) return false;
  constexpr std::string_view mark = "class/infiniband_verbs";
  const bool has_verbs = memmem(bytes, size, mark.data(), mark.size()) != nullptr;
  munmap(bytes, size);
  return has_verbs;
}

/// Null for a program that loads the preloads. Otherwise the rest of a sentence that begins with its name.
inline const char* why_preloads_fail(const char* path) {
  struct stat status{};
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, X_OK) != 0) return nullptr;
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  ElfW(Ehdr) header{};
  const bool is_elf =
      pread(file, &header, sizeof header, 0) == sizeof header && std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
  const bool is_static = is_elf && is_static_verbs_program(file, header, status.st_size);
  if (file >= 0) close(file);
  if (is_static) return "is statically linked, so it cannot load uroce's library; link it dynamically";
  // A script's setuid bit has no effect.
  if ((is_elf || file < 0) && gains_privileges(path, status))
    return "is setuid, is setgid or has file capabilities, so it and its children ignore preloads; change the user "
           "first, and then start `uroce run`";
  return nullptr;
}

/// Leaves a line for `uroce run` to print, or prints it if the job's folder is out of reach.
inline void record_lost_device(std::string_view who, std::string_view cause) {
  const char* job = variable::value_of(variable::job);
  if (job == nullptr || *job == '\0') return;
  PathBuffer room;
  const char* path = join_path(job, lost_devices_file, room);
  const int file = path != nullptr ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR) : -1;
  const auto part = [](std::string_view piece) { return iovec{const_cast<char*>(piece.data()), piece.size()}; };
  const std::array line{part(file < 0 ? "uroce: the device was lost: " : ""), part(who), part(" "), part(cause),
                        part("\n")};
  [[maybe_unused]] const auto written = writev(file < 0 ? STDERR_FILENO : file, line.data(), line.size());
  if (file >= 0) close(file);
}

}  // namespace uroce::attach
