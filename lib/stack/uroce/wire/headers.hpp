#pragma once

#include <cstdint>

#include <uroce/base/bytes.hpp>
#include <uroce/wire/opcode.hpp>
#include <uroce/wire/psn.hpp>
#include <uroce/wire/syndrome.hpp>

namespace uroce::wire {

inline constexpr std::uint16_t default_pkey = 0xFFFF;
inline constexpr std::uint32_t cm_qp = 1;
inline constexpr std::uint32_t multicast_qp = 0xFFFFFF;
inline constexpr std::uint32_t max_message_bytes = 1U << 31;
inline constexpr std::uint32_t cnp_payload_bytes = 16;

/// The BTH and every extension header. The opcode says which extension fields are in use.
struct Headers {
  std::uint8_t opcode = 0;
  bool solicited = false;
  bool ack_request = false;
  bool migrated = true;
  bool fecn = false;
  bool becn = false;
  std::uint16_t pkey = default_pkey;
  std::uint32_t dest_qp = 0;
  Psn psn{};

  std::uint64_t address = 0;     ///< RETH, AtomicETH
  std::uint32_t rkey = 0;        ///< RETH, AtomicETH, IETH
  std::uint32_t length = 0;      ///< RETH
  std::uint64_t operand = 0;     ///< AtomicETH: to swap in or add. AtomicAckETH: the original value
  std::uint64_t compare = 0;     ///< AtomicETH
  std::uint32_t immediate = 0;   ///< ImmDt, most significant byte first
  std::uint32_t msn = 0;         ///< AETH, METH
  std::uint32_t qkey = 0;        ///< DETH
  std::uint32_t source_qp = 0;   ///< DETH. XRCETH: the SRQ number
  Syndrome syndrome{};           ///< AETH
  std::uint8_t flush = 0;        ///< FETH: the bits below
  std::uint16_t immediates = 0;  ///< METH: how many WRITEs with immediate came before this message
  bool retransmitted = false;    ///< With a METH: the BTH's RTX bit

  const OpcodeInfo& info() const { return opcode_table[opcode]; }
};

inline constexpr std::uint8_t flush_global = 0x01;
inline constexpr std::uint8_t flush_persistent = 0x02;
inline constexpr std::uint8_t flush_whole_region = 0x10;

// MRC's two bits beside AckReq, in the BTH's byte 8. With the second, a TSETH follows the METH.
inline constexpr std::uint8_t retransmitted_bit = 0x20;
inline constexpr std::uint8_t timestamp_bit = 0x10;
inline constexpr std::size_t tseth_bytes = 4;

/// Reads single fields of a BTH in place, for code that has no use for all of `Headers`.
class BthView {
 public:
  /// `bytes` start with the BTH, and must hold all of it.
  explicit BthView(Bytes bytes) : bth_(bytes.data()) {}

  std::uint8_t opcode() const { return bth_[0]; }
  std::uint8_t pad_bytes() const { return (bth_[1] >> 4) & 3; }
  std::uint8_t version() const { return bth_[1] & 0xF; }
  std::uint16_t pkey() const { return load_be16(bth_ + 2); }
  std::uint32_t dest_qp() const { return load_be32(bth_ + 4) & 0xFFFFFF; }

 private:
  const std::uint8_t* bth_;
};

/// The BTH's last word.
struct PsnWord {
  static constexpr std::uint32_t ack_request_bit = 0x80000000;

  explicit PsnWord(const std::uint8_t* bth) : bits(load_be32(bth + 8)) {}

  bool ack_request() const { return (bits & ack_request_bit) != 0; }
  Psn psn() const { return Psn(bits); }

  std::uint32_t bits;
};

struct Reth {
  std::uint64_t address;
  std::uint32_t rkey;
  std::uint32_t length;
};

inline Reth read_reth(const std::uint8_t* from) { return {load_be64(from), load_be32(from + 8), load_be32(from + 12)}; }

inline void read_psn(const std::uint8_t* bth, Headers& headers) {
  const PsnWord word(bth);
  headers.ack_request = word.ack_request();
  headers.psn = word.psn();
}

inline void read_bth(const std::uint8_t* bth, Headers& headers) {
  const std::uint32_t first = load_be32(bth);
  const std::uint32_t second = load_be32(bth + 4);
  headers.opcode = first >> 24;
  headers.solicited = (first & 0x800000) != 0;
  headers.migrated = (first & 0x400000) != 0;
  headers.pkey = first;
  headers.fecn = (second & 0x80000000) != 0;
  headers.becn = (second & 0x40000000) != 0;
  headers.dest_qp = second & 0xFFFFFF;
  read_psn(bth, headers);
}

/// `bth` must be followed by all the headers that the opcode calls for.
inline void read_extensions(const std::uint8_t* bth, const OpcodeInfo& info, Headers& headers) {
  if (info.reth != 0) {
    const Reth reth = read_reth(bth + info.reth);
    headers.address = reth.address;
    headers.rkey = reth.rkey;
    headers.length = reth.length;
  }
  if (info.aeth != 0) {
    const std::uint32_t aeth = load_be32(bth + info.aeth);
    headers.syndrome = Syndrome(aeth >> 24);
    headers.msn = aeth & 0xFFFFFF;
  }
  if (!info.has_rare_headers) return;
  if (info.atomic_eth != 0) {
    headers.address = load_be64(bth + info.atomic_eth);
    headers.rkey = load_be32(bth + info.atomic_eth + 8);
    headers.operand = load_be64(bth + info.atomic_eth + 12);
    headers.compare = load_be64(bth + info.atomic_eth + 20);
  }
  if (info.deth != 0) {
    headers.qkey = load_be32(bth + info.deth);
    headers.source_qp = load_be24(bth + info.deth + 5);
  }
  if (info.atomic_ack_eth != 0) headers.operand = load_be64(bth + info.atomic_ack_eth);
  if (info.immediate != 0) headers.immediate = load_be32(bth + info.immediate);
  if (info.ieth != 0) headers.rkey = load_be32(bth + info.ieth);
  if (info.feth != 0) headers.flush = bth[info.feth + 3];
  if (info.xrceth != 0) headers.source_qp = load_be24(bth + info.xrceth + 1);
}

/// The BTH up to AckReq. It leaves byte 4 (FECN, BECN) all ones, as the ICRC wants it.
[[gnu::always_inline]] inline void write_bth_start(std::uint8_t* bth, const Headers& headers, std::uint32_t pad) {
  const std::uint32_t flags = (headers.solicited ? 0x80 : 0) | (headers.migrated ? 0x40 : 0) | (pad << 4);
  store_be32(bth, (std::uint32_t{headers.opcode} << 24) | (flags << 16) | headers.pkey);
  store_be32(bth + 4, 0xFF000000 | headers.dest_qp);
}

inline void write_psn(std::uint8_t* bth, bool ack_request, Psn psn) {
  store_be32(bth + 8, (ack_request ? PsnWord::ack_request_bit : 0) | psn.value());
}

inline void write_reth(std::uint8_t* to, const Reth& reth) {
  store_be64(to, reth.address);
  store_be32(to + 8, reth.rkey);
  store_be32(to + 12, reth.length);
}

[[gnu::always_inline]] inline void write_headers(std::uint8_t* bth, const Headers& headers, const OpcodeInfo& info,
                                                 std::uint32_t pad) {
  write_bth_start(bth, headers, pad);
  write_psn(bth, headers.ack_request, headers.psn);
  if (info.reth != 0) write_reth(bth + info.reth, {headers.address, headers.rkey, headers.length});
  if (info.aeth != 0)
    store_be32(bth + info.aeth, (std::uint32_t{headers.syndrome.value()} << 24) | (headers.msn & 0xFFFFFF));
  if (!info.has_rare_headers) return;
  if (info.atomic_eth != 0) {
    store_be64(bth + info.atomic_eth, headers.address);
    store_be32(bth + info.atomic_eth + 8, headers.rkey);
    store_be64(bth + info.atomic_eth + 12, headers.operand);
    store_be64(bth + info.atomic_eth + 20, headers.compare);
  }
  if (info.deth != 0) {
    store_be32(bth + info.deth, headers.qkey);
    store_be32(bth + info.deth + 4, headers.source_qp);
  }
  if (info.atomic_ack_eth != 0) store_be64(bth + info.atomic_ack_eth, headers.operand);
  if (info.immediate != 0) store_be32(bth + info.immediate, headers.immediate);
  if (info.ieth != 0) store_be32(bth + info.ieth, headers.rkey);
  if (info.feth != 0) store_be32(bth + info.feth, headers.flush);
  if (info.xrceth != 0) store_be32(bth + info.xrceth, headers.source_qp);
  if (info.meth != 0) {
    store_be32(bth + info.meth, (std::uint32_t{headers.immediates} << 16) | (headers.msn & 0xFFFF));
    bth[8] |= headers.retransmitted ? retransmitted_bit : 0;
  }
}

}  // namespace uroce::wire
