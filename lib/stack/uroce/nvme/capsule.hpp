#pragma once

#include <array>
#include <bit>
#include <optional>
#include <string>

#include <uroce/transport/work_request.hpp>
#include <uroce/wire/cm_message.hpp>

// The messages of NVMe over Fabrics on RDMA. They are little-endian, so the structures are the bytes on the wire.
namespace uroce::nvme {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::uint16_t default_port = 4420;
inline constexpr std::string_view discovery_nqn = "nqn.2014-08.org.nvmexpress.discovery";
inline constexpr std::uint32_t all_namespaces = 0xFFFFFFFF;
inline constexpr std::uint16_t any_controller = 0xFFFF;
/// The size of an Identify page, and the unit of a controller's largest transfer.
inline constexpr std::uint32_t page_bytes = 4096;
inline constexpr std::uint32_t smallest_block = 512;
inline constexpr std::uint32_t largest_block = 4096;

using Uuid = std::array<std::uint8_t, 16>;

enum class IoOpcode : std::uint8_t { flush = 0, write = 1, read = 2, write_zeroes = 8, dataset_management = 9 };
enum class AdminOpcode : std::uint8_t {
  get_log_page = 0x02,
  identify = 0x06,
  abort = 0x08,
  set_features = 0x09,
  get_features = 0x0A,
  async_event = 0x0C,
  keep_alive = 0x18,
  fabrics = 0x7F,
};
enum class FabricsType : std::uint8_t { property_set = 0, connect = 1, property_get = 4 };
enum class Property : std::uint8_t { capabilities = 0x00, version = 0x08, configuration = 0x14, status = 0x1C };
enum class Identify : std::uint8_t { name_space = 0, controller = 1, active_namespaces = 2, descriptors = 3 };
enum class LogPage : std::uint8_t { errors = 1, health = 2, firmware = 3, changed_namespaces = 4, discovery = 0x70 };
enum class Feature : std::uint8_t { write_cache = 6, queue_count = 7, async_events = 0x0B, keep_alive = 0x0F };

enum class StatusCode : std::uint16_t {
  success = 0,
  invalid_opcode = 0x01,
  invalid_field = 0x02,
  internal_error = 0x06,
  invalid_namespace = 0x0B,
  sequence_error = 0x0C,
  invalid_sgl_length = 0x0F,
  invalid_sgl_type = 0x11,
  invalid_sgl_offset = 0x16,
  write_protected = 0x20,
  out_of_range = 0x80,
  capacity_exceeded = 0x81,
  too_many_async_events = 0x105,
  invalid_log_page = 0x109,
  feature_not_changeable = 0x10E,
  connect_invalid_format = 0x180,
  connect_busy = 0x181,
  connect_invalid_parameter = 0x182,
  connect_host_not_allowed = 0x184,
  write_fault = 0x280,
  read_error = 0x281,
};

/// "the host is not allowed (status 0x184)".
std::string describe(StatusCode status);

/// Where a command's data is.
struct Sgl {
  enum class Type : std::uint8_t { in_capsule = 0x01, keyed = 0x40, keyed_with_invalidation = 0x4F };

  static Sgl keyed(RemoteAddress start, std::uint32_t length) {
    return {start.address, length | std::uint64_t{start.rkey} << 24 | std::uint64_t{0x40} << 56};
  }
  static Sgl in_capsule(std::uint64_t offset, std::uint32_t length) {
    return {offset, length | std::uint64_t{1} << 56};
  }

  Type type() const { return static_cast<Type>(rest >> 56); }
  std::uint32_t length() const { return rest & (type() == Type::in_capsule ? 0xFFFFFFFF : 0xFFFFFF); }
  RemoteAddress remote() const { return {address, static_cast<std::uint32_t>(rest >> 24)}; }

  /// In a capsule, the offset from the end of the command.
  std::uint64_t address = 0;
  std::uint64_t rest = std::uint64_t{0x40} << 56;
};

struct Command {
  static constexpr std::uint8_t uses_sgl = 0x40;
  static constexpr std::uint32_t force_unit_access = 1U << 30;

  static Command admin(AdminOpcode opcode, std::uint32_t nsid, const std::array<std::uint32_t, 6>& dwords = {}) {
    return {.opcode = static_cast<std::uint8_t>(opcode), .nsid = nsid, .dwords = dwords};
  }
  static Command fabrics(FabricsType type, const std::array<std::uint32_t, 6>& dwords) {
    return admin(AdminOpcode::fabrics, static_cast<std::uint32_t>(type), dwords);
  }
  static Command io(IoOpcode opcode, std::uint32_t nsid, std::uint64_t first_block, std::uint32_t blocks) {
    return {
        .opcode = static_cast<std::uint8_t>(opcode),
        .nsid = nsid,
        .dwords = {static_cast<std::uint32_t>(first_block), static_cast<std::uint32_t>(first_block >> 32), blocks - 1}};
  }

  bool is(AdminOpcode wanted) const { return opcode == static_cast<std::uint8_t>(wanted); }
  bool is(FabricsType wanted) const { return is(AdminOpcode::fabrics) && static_cast<FabricsType>(nsid) == wanted; }
  std::uint64_t first_block() const { return dwords[0] | std::uint64_t{dwords[1]} << 32; }
  std::uint32_t block_count() const { return (dwords[2] & 0xFFFF) + 1; }

  std::uint8_t opcode = 0;
  std::uint8_t flags = uses_sgl;
  std::uint16_t id = 0;
  /// A fabrics command has its type here.
  std::uint32_t nsid = 0;
  std::array<std::uint64_t, 2> reserved{};
  Sgl sgl{};
  /// The specification's dwords 10 to 15.
  std::array<std::uint32_t, 6> dwords{};
};

/// What the specification calls a completion queue entry.
struct Response {
  static constexpr std::uint16_t do_not_retry = 0x8000;

  StatusCode code() const { return static_cast<StatusCode>(status >> 1 & 0x7FF); }

  std::uint64_t result = 0;
  std::uint16_t head = 0;
  std::uint16_t queue = 0;
  std::uint16_t id = 0;
  std::uint16_t status = 0;
};

/// How a command ended.
struct Outcome {
  StatusCode status = StatusCode::success;
  std::uint64_t result = 0;
};

/// One range of a Dataset Management command.
struct BlockRange {
  std::uint32_t attributes = 0;
  std::uint32_t blocks = 0;
  std::uint64_t first = 0;
};

/// The data of a Connect command.
struct ConnectData {
  Uuid host_id{};
  std::uint16_t controller = any_controller;
  std::array<std::uint8_t, 238> reserved{};
  std::array<std::uint8_t, 256> subsystem{};
  std::array<std::uint8_t, 256> host{};
  std::array<std::uint8_t, 256> more_reserved{};
};

static_assert(sizeof(Command) == 64 && sizeof(Response) == 16 && sizeof(BlockRange) == 16 &&
              sizeof(ConnectData) == 1024);

/// The offsets of the fields that both a target and an initiator use, in the pages of Identify and of the logs.
namespace offset {
inline constexpr std::size_t largest_transfer = 77;
inline constexpr std::size_t namespace_blocks = 0;
inline constexpr std::size_t chosen_format = 26;
inline constexpr std::size_t formats = 128;
inline constexpr std::size_t discovery_count = 8;
inline constexpr std::size_t entry_subsystem_type = 2;
inline constexpr std::size_t entry_nqn = 256;
}  // namespace offset

/// The discovery log's header, and each of its entries.
inline constexpr std::size_t discovery_entry_bytes = 1024;
inline constexpr std::uint8_t subsystem_with_namespaces = 2;

/// The private data with which a host asks the connection manager for a queue.
struct QueueRequest {
  /// Why a target refuses one.
  enum class Refusal : std::uint8_t { length = 1, format, queue, send_size, receive_size, resources };

  PrivateData encode() const;
  /// Returns why it cannot be read, if it cannot.
  std::optional<Refusal> decode(Bytes bytes);
  PrivateData acceptance() const;
  static PrivateData rejection(Refusal why);

  /// 0 is the admin queue.
  std::uint16_t queue = 0;
  std::uint32_t entries = 0;
  std::uint16_t controller = 0;
};

/// A field of text, up to its first zero.
std::string text_in_field(Bytes field);
/// Throws std::invalid_argument unless it is like "nqn.2026-01.org.example:scratch".
std::string parse_nqn(std::string_view text);

}  // namespace uroce::nvme
