#include "call.hpp"

#include <fmt/format.h>

namespace uroce::verbs {

int fail_with(int error, std::string_view cause, const char* call) {
  const NoCancellation uninterrupted;
  if (is_verbose()) std::fputs(fmt::format("uroce: {} failed: {}\n", call, cause).c_str(), stderr);
  return errno = error;
}

int fail_with(const std::exception& failure, const char* call) {
  int error = EIO;
  if (const auto* coded = dynamic_cast<const std::system_error*>(&failure)) error = coded->code().value();
  if (dynamic_cast<const std::logic_error*>(&failure) != nullptr) error = EINVAL;
  if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr) error = ENOMEM;
  return fail_with(error, failure.what(), call);
}

DeviceSet* with_devices(const std::function<void(DeviceSet&)>& work) {
  const NoCancellation uninterrupted;
  try {
    DeviceSet& devices = DeviceSet::current();
    const std::lock_guard lock(devices.mutex());
    work(devices);
    return &devices;
  } catch (const std::exception& failure) {
    static std::atomic_flag was_said;
    if (!was_said.test_and_set())
      std::fputs(fmt::format("uroce: there is no RDMA device: {}\n", failure.what()).c_str(), stderr);
    errno = ENODEV;
    return nullptr;
  }
}

}  // namespace uroce::verbs
