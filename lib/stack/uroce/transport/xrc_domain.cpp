#include "xrc_domain.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include <uroce/base/text.hpp>

namespace uroce::transport {

XrcSrq::XrcSrq(std::shared_ptr<XrcDomain> domain, std::uint32_t number, std::shared_ptr<ReceiveQueue> receives,
               std::shared_ptr<Cq> cq)
    : domain_(std::move(domain)),
      number_(check_range("the SRQ number", number, 0, 0xFFFFFF)),
      receives_(std::move(receives)),
      cq_(std::move(cq)) {
  if (!domain_->srqs_.emplace(number, this).second)
    throw std::invalid_argument(fmt::format("SRQ number {:#x} is in use; choose another, or another domain", number));
}

}  // namespace uroce::transport
