#include "device_memory.hpp"

#include <utility>

namespace uroce::memory {
namespace {

struct CpuAccess {
  DeviceMemory* memory = nullptr;
  bool writes = false;
};

/// Not in the key table, because engines on several threads may share that.
thread_local CpuAccess current_access;

}  // namespace

bool join_cpu_access(DeviceMemory& memory, bool writes) {
  if (current_access.memory == &memory && (current_access.writes || !writes)) return true;
  finish_cpu_access();
  if (!memory.begin_cpu_access(writes)) return false;
  current_access = {&memory, writes};
  return true;
}

void finish_cpu_access() {
  if (DeviceMemory* memory = std::exchange(current_access.memory, nullptr))
    memory->end_cpu_access(current_access.writes);
}

}  // namespace uroce::memory
