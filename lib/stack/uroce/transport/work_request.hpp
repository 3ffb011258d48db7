#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <uroce/base/bytes.hpp>
#include <uroce/memory/key_table.hpp>
#include <uroce/wire/frame_builder.hpp>

namespace uroce {

/// A scatter/gather element: a range of a registered region.
struct Sge {
  std::uint64_t address = 0;
  std::uint32_t length = 0;
  std::uint32_t lkey = 0;
};

/// One element, held by value, or a view of several.
class SgeList {
 public:
  SgeList() = default;
  SgeList(const Sge& only) : only_(only), count_(1) {}
  SgeList(std::span<const Sge> several) : several_(several.data()), count_(several.size()) {}

  std::span<const Sge> elements() const { return {several_ != nullptr ? several_ : &only_, count_}; }

 private:
  Sge only_{};
  const Sge* several_ = nullptr;
  std::size_t count_ = 0;
};

struct RemoteAddress {
  std::uint64_t address = 0;
  std::uint32_t rkey = 0;

  RemoteAddress operator+(std::uint64_t offset) const { return {address + offset, rkey}; }
};

/// Where UD sends go. A request copies what it needs, so the handle may be destroyed once the request is posted.
class AddressHandle {
 public:
  /// Throws std::invalid_argument for a path that cannot work.
  explicit AddressHandle(const Path& path) : path_(path), builder_(path, 1, 1) { path.validate(); }

  const Path& path() const { return path_; }
  const wire::FrameBuilder& builder() const { return builder_; }

 private:
  Path path_;
  wire::FrameBuilder builder_;
};

struct DatagramTarget {
  const AddressHandle* address = nullptr;
  std::uint32_t qp = 0;
  /// With bit 31 set, the sending QP's own is used.
  std::uint32_t qkey = 0;
  /// In place of the path's.
  std::optional<std::uint16_t> link{};

  std::uint16_t chosen_link() const { return link.value_or(address->path().link); }
};

enum class Opcode : std::uint8_t {
  send,
  send_with_immediate,
  send_with_invalidate,
  write,
  write_with_immediate,
  read,
  compare_swap,
  fetch_add,
  atomic_write,
  flush,
  local_invalidate,
  bind_window,
  // In completions only.
  receive,
  receive_write_immediate,
};

struct FlushRequest {
  std::uint32_t length = 0;
  /// Durable, and not only visible to all.
  bool persistent = false;
  bool whole_region = false;
};

struct SendRequest {
  std::uint64_t id = 0;
  Opcode opcode = Opcode::send;
  /// Gathered by SEND and WRITE, and filled by READ. An atomic has one element, and stores the 8 bytes of the original
  /// value there whatever its length.
  SgeList local{};
  RemoteAddress remote{};
  /// For SEND and WRITE in place of `local`: copied when posted, so it needs no region.
  Bytes inline_data{};
  bool signaled = true;
  /// Waits for earlier READs and atomics.
  bool fenced = false;
  bool solicited = false;
  std::uint32_t immediate = 0;
  /// The key that send_with_invalidate or local_invalidate revokes.
  std::uint32_t invalidate = 0;
  /// XRC: the number of the peer's SRQ that takes the message, and in whose protection domain `remote` is.
  std::uint32_t remote_srq = 0;
  /// What an atomic adds, swaps in or writes.
  std::uint64_t operand = 0;
  std::uint64_t compare = 0;
  FlushRequest flush{};
  DatagramTarget target{};
  const WindowBinding* binding = nullptr;
};

struct ReceiveRequest {
  std::uint64_t id = 0;
  SgeList local{};
};

/// Why a request was not posted. Nothing has changed then. As on a ConnectX, whatever else is wrong with a request
/// shows in its completion.
enum class PostResult : std::uint8_t {
  ok,
  queue_full,
  wrong_state,
  unsupported,
  too_many_sges,
  inline_too_long,
  bad_atomic_size,
  bad_target,
};

std::string_view describe(PostResult result);

}  // namespace uroce
