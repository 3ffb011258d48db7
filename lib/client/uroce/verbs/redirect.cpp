// A preload that shows the files of `write_device_files` where programs look for the kernel's. Each function has
// a C++ name of its own, so that it can be defined with plain pointers.
#include <dlfcn.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdlib>
#include <string_view>

#include <uroce/attach/live_files.hpp>
#include <uroce/attach/variables.hpp>

namespace {

class Redirected {
 public:
  explicit Redirected(const char* path) : path_(path) {
    uroce::attach::refresh_if_live(path);
    const std::string_view asked = path != nullptr ? path : "";
    if (!asked.starts_with("/sys/class/infiniband") && !asked.starts_with("/dev/infiniband")) return;
    const char* folder = uroce::attach::variable::value_of(uroce::attach::variable::device_files);
    if (folder == nullptr || std::string_view(folder).size() + asked.size() >= room_.size()) return;
    *std::ranges::copy(asked, std::ranges::copy(std::string_view(folder), room_.data()).out).out = '\0';
    path_ = room_.data();
  }

  const char* path() const { return path_; }

 private:
  const char* path_;
  std::array<char, 1024> room_;
};

bool takes_mode(int flags) { return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE; }

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define UROCE_NEXT(name) \
  static const auto next = reinterpret_cast<decltype(&redirected_##name)>(dlsym(RTLD_NEXT, #name))

#define UROCE_REDIRECT(Result, name, parameters, arguments)      \
  extern "C" Result redirected_##name parameters __asm__(#name); \
  Result redirected_##name parameters {                          \
    UROCE_NEXT(name);                                            \
    const Redirected redirected(path);                           \
    path = redirected.path();                                    \
    return next arguments;                                       \
  }

#define UROCE_REDIRECT_OPEN(name, parameters, arguments)                  \
  extern "C" int redirected_##name parameters __asm__(#name);             \
  int redirected_##name parameters {                                      \
    UROCE_NEXT(name);                                                     \
    va_list rest;                                                         \
    va_start(rest, flags);                                                \
    const unsigned mode = takes_mode(flags) ? va_arg(rest, unsigned) : 0; \
    va_end(rest);                                                         \
    const Redirected redirected(path);                                    \
    path = redirected.path();                                             \
    return next arguments;                                                \
  }
// NOLINTEND(bugprone-macro-parentheses)

UROCE_REDIRECT_OPEN(open, (const char* path, int flags, ...), (path, flags, mode))
UROCE_REDIRECT_OPEN(open64, (const char* path, int flags, ...), (path, flags, mode))
UROCE_REDIRECT_OPEN(openat, (int at, const char* path, int flags, ...), (at, path, flags, mode))
UROCE_REDIRECT_OPEN(openat64, (int at, const char* path, int flags, ...), (at, path, flags, mode))
UROCE_REDIRECT(void*, fopen, (const char* path, const char* mode), (path, mode))
UROCE_REDIRECT(void*, fopen64, (const char* path, const char* mode), (path, mode))
UROCE_REDIRECT(int, chdir, (const char* path), (path))
UROCE_REDIRECT(void*, opendir, (const char* path), (path))
UROCE_REDIRECT(int, scandir, (const char* path, void* list, void* filter, void* order), (path, list, filter, order))
UROCE_REDIRECT(int, scandir64, (const char* path, void* list, void* filter, void* order), (path, list, filter, order))
UROCE_REDIRECT(int, stat, (const char* path, void* status), (path, status))
UROCE_REDIRECT(int, stat64, (const char* path, void* status), (path, status))
UROCE_REDIRECT(int, lstat, (const char* path, void* status), (path, status))
UROCE_REDIRECT(int, lstat64, (const char* path, void* status), (path, status))
UROCE_REDIRECT(int, fstatat, (int at, const char* path, void* status, int flags), (at, path, status, flags))
UROCE_REDIRECT(int, fstatat64, (int at, const char* path, void* status, int flags), (at, path, status, flags))
UROCE_REDIRECT(int, statx, (int at, const char* path, int flags, unsigned mask, void* status),
               (at, path, flags, mask, status))
UROCE_REDIRECT(int, access, (const char* path, int mode), (path, mode))
UROCE_REDIRECT(int, faccessat, (int at, const char* path, int mode, int flags), (at, path, mode, flags))
UROCE_REDIRECT(long, readlink, (const char* path, char* into, std::size_t size), (path, into, size))
UROCE_REDIRECT(long, lgetxattr, (const char* path, const char* name, void* into, std::size_t size),
               (path, name, into, size))
UROCE_REDIRECT(long, getxattr, (const char* path, const char* name, void* into, std::size_t size),
               (path, name, into, size))
UROCE_REDIRECT(char*, realpath, (const char* path, char* into), (path, into))
// What programs built with _FORTIFY_SOURCE, or with a C library before 2.33, call.
// NOLINTBEGIN(bugprone-reserved-identifier)
UROCE_REDIRECT(int, __open_2, (const char* path, int flags), (path, flags))
UROCE_REDIRECT(int, __open64_2, (const char* path, int flags), (path, flags))
UROCE_REDIRECT(char*, __realpath_chk, (const char* path, char* into, std::size_t size), (path, into, size))
UROCE_REDIRECT(int, __xstat, (int version, const char* path, void* status), (version, path, status))
UROCE_REDIRECT(int, __xstat64, (int version, const char* path, void* status), (version, path, status))
// NOLINTEND(bugprone-reserved-identifier)
