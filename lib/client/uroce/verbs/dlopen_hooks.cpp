// Preloaded hooks that give uroce's library to a program that opens libibverbs or librdmacm by any path, and that
// notice when a program reaches rdma-core's own code after all.
#include <linux/netlink.h>
#include <sys/socket.h>

#include <uroce/attach/preloads.hpp>

#include "page_hooks.hpp"

namespace uroce::verbs::hooks {

UROCE_HOOK(void*, dlopen, const char* name, int flags);
UROCE_HOOK(void*, dlmopen, Lmid_t space, const char* name, int flags);
UROCE_HOOK(int, socket, int family, int type, int protocol);

namespace {

/// Python wheels rename their copies, as in libibverbs-0123abcd.so.1.
bool names_rdma_core(const char* path) {
  std::string_view name = path != nullptr ? path : "";
  name.remove_prefix(name.rfind('/') + 1);
  name = name.substr(0, name.find_first_of(".-"));
  return name == "libibverbs" || name == "librdmacm";
}

void* open_own_library(Lmid_t space, const char* name, int flags) {
  // A program may open a library by its path so that others, which need it, can then be loaded.
  if (std::strchr(name, '/') != nullptr) UROCE_ORIGINAL(dlmopen)(space, name, flags);
  return UROCE_ORIGINAL(dlopen)(attach::verbs_library, flags);
}

/// The C library takes $ORIGIN and the search path from the library that its return address is in.
[[gnu::noinline]] bool depends_on_caller(const char* name, void* caller) {
  if (name == nullptr || std::strchr(name, '$') != nullptr) return true;
  if (std::strchr(name, '/') != nullptr) return false;
  Dl_info info{};
  void* library = nullptr;
  if (dladdr1(caller, &info, &library, RTLD_DL_LINKMAP) == 0) return true;
  for (const ElfW(Dyn)* entry = static_cast<link_map*>(library)->l_ld; entry->d_tag != DT_NULL; ++entry)
    if (entry->d_tag == DT_RPATH || entry->d_tag == DT_RUNPATH) return true;
  return false;
}

/// For a library whose own dependencies come before the preloads.
[[gnu::noinline]] void* open_isolated(Lmid_t space, const char* name, int flags) {
  // One that is loaded already keeps the bindings that it has.
  if (void* loaded = space == LM_ID_BASE ? UROCE_ORIGINAL(dlopen)(name, flags | RTLD_NOLOAD) : nullptr) return loaded;
  void* const library = UROCE_ORIGINAL(dlmopen)(space, name, flags);
  if (library == nullptr) return nullptr;
  if (dlsym(library, "ibv_cmd_get_context") != nullptr)
    attach::record_lost_device(name,
                               "was opened with RTLD_DEEPBIND or dlmopen, so it calls rdma-core's own libibverbs; "
                               "use a plain dlopen, or for RTLD_DEEPBIND add it to LD_PRELOAD");
  dlerror();
  return library;
}

}  // namespace

extern "C" {

// Each must end in a tail call, so that the C library sees the program as its caller.
void* hooked_dlopen(const char* name, int flags) {
  if (names_rdma_core(name)) return open_own_library(LM_ID_BASE, name, flags);
  if ((flags & RTLD_DEEPBIND) != 0 && !depends_on_caller(name, __builtin_return_address(0)))
    return open_isolated(LM_ID_BASE, name, flags);
  return UROCE_ORIGINAL(dlopen)(name, flags);
}

void* hooked_dlmopen(Lmid_t space, const char* name, int flags) {
  if (names_rdma_core(name)) return open_own_library(space, name, flags);
  if ((space != LM_ID_BASE || (flags & RTLD_DEEPBIND) != 0) && !depends_on_caller(name, __builtin_return_address(0)))
    return open_isolated(space, name, flags);
  return UROCE_ORIGINAL(dlmopen)(space, name, flags);
}

/// This socket is the first thing that rdma-core's own `ibv_get_device_list` asks for.
int hooked_socket(int family, int type, int protocol) {
  if (family == AF_NETLINK && protocol == NETLINK_RDMA)
    attach::record_lost_device(program_invocation_name,
                               "asked the kernel for RDMA devices, as a copy of libibverbs that "
                               "is linked into a program does; link it with the shared library");
  return UROCE_ORIGINAL(socket)(family, type, protocol);
}

}  // extern "C"
}  // namespace uroce::verbs::hooks
