#pragma once

#include <stdexcept>
#include <string>

#include "support/node.hpp"

namespace uroce::test {

/// Ends the simulation when the engines depart from the model.
inline void require(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(std::string("broken rule: ") + rule);
}

/// A region beside what it should hold. Its addresses start at 0, so they are offsets too.
class ModelledRegion {
 public:
  ModelledRegion(Node& node, std::size_t size, decltype(RegionOptions::persist) persist = {})
      : region(node.keys(), node.domain, size, Region::every_access, {.address = 0, .persist = std::move(persist)}),
        model_(region.read(0, size)) {}

  Bytes expected(std::size_t offset, std::size_t length) const { return Bytes(model_).subspan(offset, length); }

  /// The engine should scatter `data` over `sges`.
  void expect(std::span<const Sge> sges, Bytes data) {
    for (const Sge& sge : sges) {
      const std::size_t size = std::min<std::size_t>(sge.length, data.size());
      std::ranges::copy(data.first(size), model_.begin() + sge.address);
      data = data.subspan(size);
    }
  }

  /// The application does so itself.
  void fill(std::span<const Sge> sges, Bytes data) {
    expect(sges, data);
    for (const Sge& sge : sges)
      std::ranges::copy(expected(sge.address, sge.length), region.bytes().begin() + sge.address);
  }

  /// A failed request may or may not have changed these ranges.
  void excuse(std::span<const Sge> sges) {
    for (const Sge& sge : sges) expect({&sge, 1}, region.bytes().subspan(sge.address, sge.length));
  }

  bool as_expected(std::size_t offset, std::size_t length) {
    return std::memcmp(&region.bytes()[offset], &model_[offset], length) == 0;
  }
  bool as_expected() { return as_expected(0, model_.size()) && region.guards_intact(); }

  Region region;

 private:
  ByteVector model_;
};

}  // namespace uroce::test
