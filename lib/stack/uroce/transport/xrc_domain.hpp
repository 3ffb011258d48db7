#pragma once

#include <memory>
#include <unordered_map>

#include <uroce/base/pinned.hpp>
#include <uroce/transport/cq.hpp>
#include <uroce/transport/receive_queue.hpp>

namespace uroce::transport {

class XrcSrq;

/// The SRQs that the requests to a set of XRC target QPs may name.
class XrcDomain : Pinned {
 public:
  const XrcSrq* find(std::uint32_t number) const {
    const auto found = srqs_.find(number);
    return found != srqs_.end() ? found->second : nullptr;
  }
  std::size_t size() const { return srqs_.size(); }

 private:
  friend class XrcSrq;

  std::unordered_map<std::uint32_t, const XrcSrq*> srqs_;
};

/// Gives an SRQ a number in a domain, and a CQ. Requests can name it for as long as this object lives.
class XrcSrq : Pinned {
 public:
  /// Throws std::invalid_argument if the number is taken, or has more than 24 bits.
  XrcSrq(std::shared_ptr<XrcDomain> domain, std::uint32_t number, std::shared_ptr<ReceiveQueue> receives,
         std::shared_ptr<Cq> cq);
  ~XrcSrq() { domain_->srqs_.erase(number_); }

  std::uint32_t number() const { return number_; }
  ReceiveQueue& receives() const { return *receives_; }
  Cq& cq() const { return *cq_; }

 private:
  std::shared_ptr<XrcDomain> domain_;
  std::uint32_t number_;
  std::shared_ptr<ReceiveQueue> receives_;
  std::shared_ptr<Cq> cq_;
};

}  // namespace uroce::transport
