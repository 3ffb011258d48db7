#pragma once

#include <uroce/base/bytes.hpp>
#include <uroce/base/pinned.hpp>

namespace uroce {

/// Memory that is shared with another device, such as a GPU. The CPU sees the device's writes only after it has begun
/// an access, and the device sees the CPU's only after that access has ended. `DmaBuf` is the usual kind.
class DeviceMemory : Pinned {
 public:
  virtual ~DeviceMemory() = default;

  virtual MutableBytes bytes() const = 0;
  virtual bool is_writable() const = 0;
  /// False refuses the request that needs the memory. An access that `writes` may also read.
  virtual bool begin_cpu_access(bool writes) = 0;
  /// Called on the thread that began the access, and before that thread begins one to any other memory.
  virtual void end_cpu_access(bool writes) = 0;
};

}  // namespace uroce

namespace uroce::memory {

/// Begins an access, unless this thread's current one will do. A burst of packets thus shares one.
bool join_cpu_access(DeviceMemory& memory, bool writes);
/// Ends this thread's current access, if it has one.
void finish_cpu_access();

}  // namespace uroce::memory
