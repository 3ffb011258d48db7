// Preloaded hooks on the calls that start a program. They put back what `env -i` or a launcher took out of the job's
// environment. They may run after vfork, so they allocate only on the stack.
#include <alloca.h>
#include <spawn.h>

#include <cstdarg>
#include <cstdio>

#include <uroce/attach/preloads.hpp>

#include "page_hooks.hpp"

namespace uroce::verbs::hooks {

/// Ends with a null pointer.
using Words = char* const*;

UROCE_HOOK(int, execve, const char* path, Words words, Words variables);
UROCE_HOOK(int, execvpe, const char* name, Words words, Words variables);
UROCE_HOOK(int, execveat, int folder, const char* path, Words words, Words variables, int flags);
UROCE_HOOK(int, fexecve, int file, Words words, Words variables);
UROCE_HOOK(int, execv, const char* path, Words words);
UROCE_HOOK(int, execvp, const char* name, Words words);
UROCE_HOOK(int, execl, const char* path, const char* first, ...);
UROCE_HOOK(int, execlp, const char* name, const char* first, ...);
UROCE_HOOK(int, execle, const char* path, const char* first, ...);
UROCE_HOOK(int, posix_spawn, pid_t* child, const char* path, const void* actions, const void* attributes, Words words,
           Words variables);
UROCE_HOOK(int, posix_spawnp, pid_t* child, const char* name, const void* actions, const void* attributes, Words words,
           Words variables);
UROCE_HOOK(int, system, const char* command);
UROCE_HOOK(FILE*, popen, const char* command, const char* mode);

namespace {

constexpr std::string_view own_prefix = "UROCE_";
constexpr std::string_view preload_name = "LD_PRELOAD";
constexpr std::string_view asan_name = "ASAN_OPTIONS";

/// Copied when the process begins, because programs overwrite their environment to change their title.
struct SavedJob {
  /// Each "UROCE_NAME=value".
  char** variables = nullptr;
  const char* hooks_path = nullptr;
  /// Both libraries, as LD_PRELOAD lists them.
  char* preloads = nullptr;
};
constinit SavedJob saved_job;

std::size_t count_of(Words words) {
  std::size_t count = 0;
  while (words != nullptr && words[count] != nullptr) ++count;
  return count;
}

std::string_view name_in(std::string_view variable) { return variable.substr(0, variable.find('=')); }

const char* value_in(Words variables, std::string_view name) {
  for (; variables != nullptr && *variables != nullptr; ++variables)
    if (name_in(*variables) == name && (*variables)[name.size()] == '=') return *variables + name.size() + 1;
  return nullptr;
}

/// A variable whose value is a list with colons, and needs one more item.
struct ListVariable {
  std::string_view name;
  std::string_view first;
  std::string_view second;

  std::size_t size() const { return name.size() + first.size() + second.size() + 3; }
  char* write(void* room) const {
    const std::string_view colon = first.empty() || second.empty() ? "" : ":";
    char* end = static_cast<char*>(room);
    for (const std::string_view part : {name, std::string_view("="), first, colon, second})
      end = std::ranges::copy(part, end).out;
    *end = '\0';
    return static_cast<char*>(room);
  }
};

std::string_view list_in(Words variables, std::string_view name) {
  const char* value = value_in(variables, name);
  return value != nullptr ? value : "";
}

std::string_view own_job() { return list_in(saved_job.variables, attach::variable::job); }

/// False for the program of an inner `uroce run`, and for a user who wants no device and sets an empty UROCE_JOB.
bool stays_in_job(Words variables) {
  const char* next = value_in(variables, attach::variable::job);
  const char* launcher = value_in(variables, attach::variable::launcher);
  const bool starts_inner_job = launcher != nullptr && std::strtol(launcher, nullptr, 10) == getppid() &&
                                launcher != list_in(saved_job.variables, attach::variable::launcher);
  return !own_job().empty() && (next == nullptr || *next != '\0') && !starts_inner_job;
}

/// Calls `start` with these variables, and those of the job's that they lack.
auto with_job_variables(Words given, auto&& start) {
  if (!stays_in_job(given)) return start(given);
  const ListVariable preload{preload_name, list_in(given, preload_name), saved_job.preloads};
  const ListVariable asan{asan_name, attach::asan_option, list_in(given, asan_name)};
  const bool lacks_job = list_in(given, attach::variable::job) != own_job();
  // A launcher such as MPICH's copies the first host's variables to the others, where they name nothing.
  const bool has_foreign_job = lacks_job && value_in(given, attach::variable::job) != nullptr;
  const bool lacks_preload = preload.first.find(attach::hooks_library) == std::string_view::npos;
  const bool lacks_asan = asan.second.find(name_in(attach::asan_option)) == std::string_view::npos;
  if (!lacks_job && !lacks_preload && !lacks_asan) return start(given);
  if (lacks_preload && access(saved_job.hooks_path, R_OK) != 0) {
    attach::record_lost_device(program_invocation_name,
                               "started a program where uroce's libraries cannot be read, as "
                               "after chroot or a change of user; start `uroce run` there");
    return start(given);
  }

  const std::size_t count = count_of(given);
  auto** const all = static_cast<char**>(alloca((count + count_of(saved_job.variables) + 3) * sizeof(char*)));
  char** end = std::copy_if(given, given + count, all, [&](const char* variable) {
    const std::string_view name = name_in(variable);
    if (name.starts_with(own_prefix)) return !has_foreign_job;
    return name == preload_name ? !lacks_preload : name != asan_name || !lacks_asan;
  });
  for (Words own = saved_job.variables; lacks_job && *own != nullptr; ++own)
    if (has_foreign_job || value_in(given, name_in(*own)) == nullptr) *end++ = *own;
  void* const preload_room = alloca(preload.size());
  void* const asan_room = alloca(asan.size());
  if (lacks_preload) *end++ = preload.write(preload_room);
  if (lacks_asan) *end++ = asan.write(asan_room);
  *end = nullptr;
  return start(all);
}

void check_program(const char* path, Words variables) {
  if (path == nullptr || !stays_in_job(variables)) return;
  const int error = errno;
  if (const char* cause = attach::why_preloads_fail(path)) attach::record_lost_device(path, cause);
  errno = error;
}

void check_program_in_path(const char* name, Words variables) {
  attach::PathBuffer room;
  if (name != nullptr) check_program(attach::find_in_path(name, room), variables);
}

/// `path` is relative to the descriptor, and may be empty.
void check_program_at(int descriptor, const char* path, Words variables) {
  if (descriptor == AT_FDCWD || *path == '/') {
    check_program(path, variables);
    return;
  }
  attach::PathBuffer room;
  const int size =
      std::snprintf(room.data(), room.size(), "/proc/self/fd/%d%s%s", descriptor, *path != 0 ? "/" : "", path);
  if (size < std::ssize(room)) check_program(room.data(), variables);
}

/// Calls `start` with the words of an `execl` call. `rest` is then past the null pointer that ends them.
int with_listed_words(const char* first, va_list& rest, auto&& start) {
  va_list ahead;
  va_copy(ahead, rest);
  std::size_t count = 0;
  for (const char* word = first; word != nullptr; word = va_arg(ahead, const char*)) ++count;
  va_end(ahead);
  auto** const words = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  for (std::size_t index = 1; index <= count; ++index) words[index] = va_arg(rest, char*);
  return start(words);
}

/// The C library gives its shell the process's own environment, by a call that no hook sees.
void restore_own_environment() {
  with_job_variables(environ, [](Words wanted) {
    if (wanted == environ) return;
    for (; *wanted != nullptr; ++wanted) {
      const std::string_view name = name_in(*wanted);
      const bool is_there = value_in(environ, name) == *wanted + name.size() + 1;
      if (char* copy = is_there || (*wanted)[name.size()] != '=' ? nullptr : strdup(*wanted)) putenv(copy);
    }
  });
}

[[gnu::constructor]] void save_job() {
  find_original(next_execve, "execve");
  find_original(next_execvpe, "execvpe");
  find_original(next_execveat, "execveat");
  find_original(next_fexecve, "fexecve");

  Dl_info library{};
  if (dladdr(&saved_job, &library) == 0) return;
  const std::string_view path = library.dli_fname;
  const int folder_size = static_cast<int>(path.rfind('/') + 1);
  if (asprintf(&saved_job.preloads, "%s:%.*s%s", library.dli_fname, folder_size, library.dli_fname,
               attach::verbs_library) < 0)
    return;
  saved_job.hooks_path = library.dli_fname;
  const std::size_t count = count_of(environ);
  char** end = saved_job.variables = static_cast<char**>(std::calloc(count + 1, sizeof(char*)));
  for (std::size_t index = 0; end != nullptr && index < count; ++index)
    if (char* copy = name_in(environ[index]).starts_with(own_prefix) ? strdup(environ[index]) : nullptr) *end++ = copy;
}

}  // namespace

extern "C" {

const char* uroce_saved_variable(const char* name) { return value_in(saved_job.variables, name); }

int hooked_execve(const char* path, Words words, Words variables) {
  check_program(path, variables);
  return with_job_variables(variables, [&](Words all) { return UROCE_ORIGINAL(execve)(path, words, all); });
}

int hooked_execvpe(const char* name, Words words, Words variables) {
  check_program_in_path(name, variables);
  return with_job_variables(variables, [&](Words all) { return UROCE_ORIGINAL(execvpe)(name, words, all); });
}

int hooked_execveat(int folder, const char* path, Words words, Words variables, int flags) {
  if (path != nullptr) check_program_at(folder, path, variables);
  return with_job_variables(variables,
                            [&](Words all) { return UROCE_ORIGINAL(execveat)(folder, path, words, all, flags); });
}

int hooked_fexecve(int file, Words words, Words variables) {
  check_program_at(file, "", variables);
  return with_job_variables(variables, [&](Words all) { return UROCE_ORIGINAL(fexecve)(file, words, all); });
}

int hooked_execv(const char* path, Words words) { return hooked_execve(path, words, environ); }
int hooked_execvp(const char* name, Words words) { return hooked_execvpe(name, words, environ); }

int hooked_execl(const char* path, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result = with_listed_words(first, rest, [&](Words words) { return hooked_execv(path, words); });
  va_end(rest);
  return result;
}

int hooked_execlp(const char* name, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result = with_listed_words(first, rest, [&](Words words) { return hooked_execvp(name, words); });
  va_end(rest);
  return result;
}

int hooked_execle(const char* path, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result =
      with_listed_words(first, rest, [&](Words words) { return hooked_execve(path, words, va_arg(rest, Words)); });
  va_end(rest);
  return result;
}

int hooked_posix_spawn(pid_t* child, const char* path, const void* actions, const void* attributes, Words words,
                       Words variables) {
  check_program(path, variables);
  return with_job_variables(
      variables, [&](Words all) { return UROCE_ORIGINAL(posix_spawn)(child, path, actions, attributes, words, all); });
}

int hooked_posix_spawnp(pid_t* child, const char* name, const void* actions, const void* attributes, Words words,
                        Words variables) {
  check_program_in_path(name, variables);
  return with_job_variables(
      variables, [&](Words all) { return UROCE_ORIGINAL(posix_spawnp)(child, name, actions, attributes, words, all); });
}

int hooked_system(const char* command) {
  restore_own_environment();
  return UROCE_ORIGINAL(system)(command);
}

FILE* hooked_popen(const char* command, const char* mode) {
  restore_own_environment();
  return UROCE_ORIGINAL(popen)(command, mode);
}

}  // extern "C"
}  // namespace uroce::verbs::hooks
