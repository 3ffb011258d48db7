// The fields from the BTH through the pad.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <uroce/inspect/vendor_opcodes.hpp>
#include <uroce/wire/cm_message.hpp>
#include <uroce/wire/selective_ack.hpp>

#include "field_walker.hpp"

namespace uroce::explain {
namespace {

using enum FieldStyle;

std::string qp_meaning(std::uint64_t qp) {
  if (qp == wire::cm_qp) return "connection manager";
  return qp == wire::multicast_qp ? "multicast" : "";
}

std::string opcode_meaning(std::uint64_t opcode) {
  return wire::opcode_table[opcode].operation == wire::Operation::unknown ? "unknown" : wire::opcode_name(opcode);
}

std::string foreign_opcode_meaning(std::uint64_t opcode) { return std::string(inspect::foreign_opcode_kind(opcode)); }

std::string_view psn_purpose(const wire::OpcodeInfo& info) {
  if (info.operation == wire::Operation::cnp) return "Packet sequence number. A CNP uses none, and sends 0.";
  if (info.operation == wire::Operation::read)
    return "Packet sequence number. A READ uses up one for each packet of its response, starting with this.";
  if (info.operation == wire::Operation::read_response)
    return "Packet sequence number. Responses count up from the PSN of the READ that they answer.";
  if (info.operation == wire::Operation::report)
    return "Packet sequence number. A SACK has the last of those that have all arrived, and a NACK the one that has "
           "not.";
  if (info.meth != 0) return "Packet sequence number. MRC's packets arrive in any order, so a gap need not be a loss.";
  if (info.is_response())
    return "Packet sequence number. An ACK covers all requests up to this one; a NAK names the first that was not "
           "carried out.";
  if (info.deth != 0) return "Packet sequence number. Datagrams count up, but nobody checks.";
  return "Packet sequence number. It goes up by one with each packet and wraps at 2^24, so a gap reveals a loss.";
}

/// What the BTH says about the rest.
struct BthFacts {
  std::uint8_t opcode = 0;
  std::size_t pad = 0;
  std::uint64_t dest_qp = 0;
  bool has_timestamp = false;
};

BthFacts walk_bth(FieldWalker& walker, bool is_foreign) {
  BthFacts facts;
  walker.begin({"BTH", "bth", "Base Transport Header",
                "The heart of every RDMA packet: what to do, for which queue pair (QP), and in what order."});
  facts.opcode =
      walker
          .take({"opcode", "Opcode", 8, hexadecimal,
                 "The top three bits give the transport, and the rest the operation and the packet's place in its "
                 "message. It decides which headers follow.",
                 is_foreign ? foreign_opcode_meaning : opcode_meaning})
          .value_or(0);
  walker.take({"solicited", "Solicited event", 1, decimal,
               "Asks the receiver to wake its program when the message is complete.", nullptr, "S"});
  walker.take({"migrated", "MigReq", 1, decimal,
               "The state of InfiniBand's failover to a second path. Without one, either value is seen.", nullptr,
               "M"});
  facts.pad = walker
                  .take({"pad_count", "Pad count", 2, decimal,
                         "How many bytes follow the payload, to make it a multiple of four.", nullptr, "Pad"})
                  .value_or(0);
  walker.take({"version", "Version", 4, decimal, "Always 0."});
  walker.take({"pkey", "P_Key", 16, hexadecimal,
               "The partition, InfiniBand's kind of VLAN. Both ends must be in the same one.",
               [](std::uint64_t key) { return std::string(key == wire::default_pkey ? "default" : ""); }});
  walker.take({"fecn", "FECN", 1, decimal, "InfiniBand's congestion mark. RoCE v2 uses IP's ECN.", nullptr, "F"});
  walker.take({"becn", "BECN", 1, decimal, "Reports congestion back to a sender. A CNP sets it.", nullptr, "B"});
  walker.take_reserved(6);
  facts.dest_qp =
      walker
          .take({"dest_qp", "Destination QP", 24, hexadecimal,
                 "The receiver's queue pair: its end of the conversation, as a port is in TCP.", qp_meaning})
          .value_or(0);
  walker.take({"ack_request", "AckReq", 1, decimal, "Asks for an ACK of this packet and all before it.", nullptr, "A"});
  if (wire::is_mrc(facts.opcode) && !is_foreign) {
    walker.take_reserved(1);
    walker.take({"retransmitted", "RTX", 1, decimal, "MRC: this packet has been sent before.", nullptr, "R"});
    facts.has_timestamp =
        walker.take({"timestamp", "TS", 1, decimal, "MRC: a TSETH follows the METH.", nullptr, "T"}) == 1;
    walker.take_reserved(4);
  } else {
    walker.take_reserved(7);
  }
  walker.take(
      {"psn", "PSN", 24, decimal, psn_purpose(is_foreign ? wire::OpcodeInfo{} : wire::opcode_table[facts.opcode])});
  return facts;
}

constexpr FieldSpec address_field{"address", "Virtual address", 64, hexadecimal,
                                  "Where in the responder's memory. Its program handed this out beforehand."};
constexpr FieldSpec rkey_field{
    "rkey", "R_Key", 32, hexadecimal,
    "Names the registered region, and is the permission to touch it. A wrong one gets a NAK."};

constexpr std::array deth_fields{
    FieldSpec{"qkey", "Q_Key", 32, hexadecimal, "Must match the receiving QP's, or the datagram is dropped."},
    reserved_bits(8),
    FieldSpec{"source_qp", "Source QP", 24, hexadecimal, "The sender's queue pair, for a reply.", qp_meaning}};
constexpr std::array xrceth_fields{
    reserved_bits(8),
    FieldSpec{"srq", "XRC SRQ", 24, hexadecimal, "The shared receive queue, and so the process, it is for."}};
constexpr std::array feth_fields{
    reserved_bits(26),
    FieldSpec{"selectivity", "Selectivity", 2, decimal, "0 flushes the range in the RETH, and 1 its whole region.",
              nullptr, "Sel"},
    FieldSpec{"placement", "Placement type", 4, decimal, "1 makes the data visible to all, 2 persistent, and 3 both.",
              nullptr, "Type"}};
constexpr std::array reth_fields{
    address_field, rkey_field,
    FieldSpec{"length", "DMA length", 32, decimal, "The bytes in the whole message, not just in this packet."}};
constexpr std::array atomic_fields{
    address_field, rkey_field, FieldSpec{"swap_add", "Swap or add", 64, decimal, "The value to store, or to add."},
    FieldSpec{"compare", "Compare", 64, decimal, "Compare and Swap stores only if memory holds this. Else unused."}};
constexpr std::array aeth_fields{
    FieldSpec{"syndrome", "Syndrome", 8, hexadecimal,
              "The top three bits say ACK (0), receiver not ready (1) or NAK (3). The rest give the receives posted, "
              "the time to wait or the error.",
              [](std::uint64_t value) { return wire::Syndrome(value).to_string(); }},
    FieldSpec{"msn", "MSN", 24, decimal, "Message sequence number: how many whole requests the responder has taken."}};
constexpr std::array atomic_ack_fields{
    FieldSpec{"original", "Original value", 64, decimal, "What memory held before the operation."}};
constexpr std::array immediate_fields{FieldSpec{"data", "Immediate data", 32, hexadecimal,
                                                "Given to the receiving program in its completion, not in memory."}};
constexpr std::array ieth_fields{
    FieldSpec{"rkey", "R_Key", 32, hexadecimal, "The receiver's key that is to stop working."}};

struct Extension {
  std::uint8_t wire::OpcodeInfo::* offset;
  HeaderSpec header;
  std::span<const FieldSpec> fields;
};

/// In the order in which they follow the BTH.
constexpr std::array extensions{
    Extension{&wire::OpcodeInfo::deth,
              {"DETH", "deth", "Datagram Extended Transport Header",
               "A datagram belongs to no connection, so it says who sent it."},
              deth_fields},
    Extension{&wire::OpcodeInfo::xrceth,
              {"XRCETH", "xrceth", "XRC Extended Transport Header",
               "Lets one connection reach many processes on the responder's host."},
              xrceth_fields},
    Extension{&wire::OpcodeInfo::feth,
              {"FETH", "feth", "Flush Extended Transport Header", "Says how far earlier WRITEs must have got."},
              feth_fields},
    Extension{&wire::OpcodeInfo::reth,
              {"RETH", "reth", "RDMA Extended Transport Header",
               "Names the remote memory, so that the responder's NIC needs no help from its CPU."},
              reth_fields},
    Extension{&wire::OpcodeInfo::atomic_eth,
              {"AtomicETH", "atomiceth", "Atomic Extended Transport Header",
               "Names eight bytes of remote memory, to be read and changed in one step."},
              atomic_fields},
    Extension{&wire::OpcodeInfo::aeth,
              {"AETH", "aeth", "ACK Extended Transport Header", "Tells the requester how its requests fared."},
              aeth_fields},
    Extension{&wire::OpcodeInfo::atomic_ack_eth,
              {"AtomicAckETH", "atomicacketh", "Atomic ACK Extended Transport Header", "An atomic operation's result."},
              atomic_ack_fields},
    Extension{&wire::OpcodeInfo::immediate,
              {"ImmDt", "immdt", "Immediate Data", "Four bytes beside the message. They use up a posted receive."},
              immediate_fields},
    Extension{&wire::OpcodeInfo::ieth,
              {"IETH", "ieth", "Invalidate Extended Transport Header",
               "Ends the sender's own access to a region, once it has finished with it."},
              ieth_fields},
};

void walk_selective_ack(FieldWalker& walker, std::size_t size) {
  walker.begin({"SACK", "sack", "Selective ACK",
                "uroce's own extension: lists what arrived beyond a gap, so that only the lost packets are resent."});
  walker.take({"serial", "Serial", 32, decimal, "Counts these packets, so that one that was overtaken can be told."});
  walker.take({"probe", "Probe", 32, decimal, "The number of the last probe that arrived, or 0."});
  walker.take({"duplicates", "Duplicates", 32, decimal, "How many packets have arrived twice."});
  const std::size_t runs = std::min((size - wire::SelectiveAck::fixed_bytes) / 4, wire::SelectiveAck::max_runs);
  for (std::size_t run = 1; run <= runs; ++run) {
    walker.take({fmt::format("offset_{}", run), fmt::format("Run {} offset", run), 16, decimal,
                 "Where a run of packets that are held starts, counted from the PSN after the BTH's."});
    walker.take({fmt::format("count_{}", run), fmt::format("Run {} count", run), 16, decimal, "The PSNs in that run."});
  }
}

/// Takes as much of the payload as has a known form.
void walk_known_payload(FieldWalker& walker, const BthFacts& bth, std::size_t size) {
  if (bth.opcode == wire::op::cnp && size >= wire::cnp_payload_bytes) {
    walker.begin({"CNP", "cnp", "Congestion Notification Packet", "The BTH says it all: slow that QP down."});
    walker.take_reserved(std::size_t{wire::cnp_payload_bytes} * 8);
  } else if (bth.opcode == wire::op::selective_ack && size >= wire::SelectiveAck::fixed_bytes) {
    walk_selective_ack(walker, size);
  } else if (bth.opcode == wire::op::probe && size >= wire::probe_payload_bytes) {
    walker.begin({"Probe", "probe", "Probe", "uroce's own extension: asks for a selective ACK after a silence."});
    walker.take({"number", "Number", 32, decimal, "Counts from 1. The answer repeats it."});
  } else if (bth.opcode == wire::cm_opcode && bth.dest_qp == wire::cm_qp && size == wire::mad_bytes) {
    walk_mad(walker);
  } else if (inspect::is_in_vendor_range(bth.opcode)) {
    walk_mrc_control(walker, bth.opcode, size);
  }
}

}  // namespace

void walk_transport(FieldWalker& walker, std::size_t end, bool is_foreign) {
  const BthFacts bth = walk_bth(walker, is_foreign);
  if (is_foreign) {
    walker.take_opaque({"Payload", "payload", "Payload", "Headers and data in a layout that uroce does not know."},
                       end - std::min(end, walker.byte()));
    return;
  }
  if (wire::opcode_table[bth.opcode].meth != 0) walk_meth(walker, bth.has_timestamp);
  for (const Extension& extension : extensions) {
    if (wire::opcode_table[bth.opcode].*extension.offset == 0) continue;
    walker.begin(extension.header);
    walker.take(extension.fields);
  }
  if (walker.byte() >= end) return;
  const std::size_t pad = std::min(bth.pad, end - walker.byte());
  walk_known_payload(walker, bth, end - pad - walker.byte());
  walker.take_opaque({"Payload", "payload", "Payload",
                      "The program's data, at most one path MTU of it. It has no length field: it is what the IP "
                      "length leaves."},
                     end - pad - walker.byte());
  walker.take_opaque({"Pad", "pad", "Pad", "Fills the payload up to a multiple of four bytes. The ICRC covers it."},
                     pad);
}

}  // namespace uroce::explain
