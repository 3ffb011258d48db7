#pragma once

#include <filesystem>
#include <memory>

#include <uroce/dmabuf/dma_buf.hpp>

namespace uroce::daemon {

/// Connects to the Unix stream socket on which a dma-buf's owner hands it over. Null if nobody listens there, or
/// nothing comes within two seconds. Throws std::runtime_error if what comes is not one usable dma-buf.
std::shared_ptr<DmaBuf> fetch_dma_buf(const std::filesystem::path& path);

}  // namespace uroce::daemon
