// Any bytes, as the daemon's configuration and as its answer to a request for a region.
#include <sys/mman.h>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/daemon/config.hpp>
#include <uroce/flows/region_offer.hpp>

#include "fuzzer.hpp"

namespace uroce::fuzz {
namespace {

void check_config(Bytes bytes) {
  const FileDescriptor file(memfd_create("config", MFD_CLOEXEC));
  require(write(file.get(), bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size()), "the file is written");
  const std::string path = "/proc/self/fd/" + std::to_string(file.get());
  try {
    const daemon::Config config = daemon::Config::read(path);
    config.check_reloadable(config);
    for (const daemon::QpConfig& qp : config.qps)
      for (const std::string& name : qp.regions)
        require(std::ranges::count(config.regions, name, &daemon::RegionConfig::name) == 1, "a QP's region exists");
  } catch (const std::invalid_argument& error) {
    require(std::string_view(error.what()).starts_with(path + ':'), "an error names its line");
  }
}

void check_offer(Bytes bytes) {
  try {
    const flows::RegionOffer offer = flows::RegionOffer::decode(bytes);
    require(flows::RegionOffer::decode(offer.encode().bytes()).size == offer.size, "an offer survives encoding");
  } catch (const std::runtime_error& error) {
    require(*error.what() != '\0', "a refusal says why");
  }
}

}  // namespace
}  // namespace uroce::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  uroce::fuzz::check_config({data, size});
  uroce::fuzz::check_offer({data, size});
  return 0;
}
