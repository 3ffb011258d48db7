// libibverbs keeps a driver's functions in a private table, whose layout changes with each release. Only that release
// knows whether an entry fails with a null pointer or with a number. So uroce's table passes each call to the same
// entry in the table that the release makes for a driver with no functions.
#include "unknown_calls.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <utility>

namespace uroce::verbs {
namespace {

using DriverCall = std::uintptr_t (*)(void*, void*, void*, void*, void*, void*);
/// rdma-core 65 has about 100.
constexpr std::size_t most_driver_calls = 256;

void* programs_own_libibverbs() {
  std::string path;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* found) {
        if (std::strstr(library->dlpi_name, "/libibverbs") == nullptr) return 0;
        *static_cast<std::string*>(found) = library->dlpi_name;
        return 1;
      },
      &path);
  // The preloaded dlopen, which comes before this library, would return this library.
  const auto open_library = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"));
  return path.empty() ? nullptr : open_library(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
}

const DriverCall* table_of_empty_driver() {
  // It has had this signature since rdma-core 18.
  using MakeContext = void* (*)(ibv_device*, int command_file, std::size_t size, void* offset, std::uint32_t driver);
  void* const library = programs_own_libibverbs();
  void* const make = library != nullptr ? dlsym(library, "_verbs_init_and_alloc_context") : nullptr;
  if (make == nullptr) return nullptr;

  // Both structs are larger in that release, and a verbs_context grows at its front.
  constexpr std::size_t words = 1024;
  static std::array<void*, words> device{};
  auto* const* made = static_cast<void**>(
      reinterpret_cast<MakeContext>(make)(reinterpret_cast<ibv_device*>(device.data()), -1, sizeof device, nullptr, 0));
  if (made == nullptr) return nullptr;
  auto* const* context = std::find(made, made + words, static_cast<void*>(device.data()));
  constexpr std::size_t back = (offsetof(verbs_context, context) - offsetof(verbs_context, priv)) / sizeof(void*);
  return context != made + words ? static_cast<const DriverCall*>(*(context - back)) : nullptr;
}

DriverCall call_of_empty_driver(std::size_t index) {
  static const DriverCall* const table = table_of_empty_driver();
  if (table != nullptr) return table[index];
  std::fputs("uroce: the program called a function of libibverbs that uroce does not know; use a newer uroce\n",
             stderr);
  std::abort();
}

template <std::size_t Index>
std::uintptr_t pass_to_empty_driver(void* a, void* b, void* c, void* d, void* e, void* f) {
  return call_of_empty_driver(Index)(a, b, c, d, e, f);
}

template <std::size_t... Index>
constexpr std::array<DriverCall, sizeof...(Index)> passing_table(std::index_sequence<Index...> /*indices*/) {
  return {pass_to_empty_driver<Index>...};
}

}  // namespace

void refuse_unknown_calls(verbs_context& context) {
  static constinit std::array table = passing_table(std::make_index_sequence<most_driver_calls>());
  context.priv = reinterpret_cast<verbs_ex_private*>(table.data());
}

}  // namespace uroce::verbs
