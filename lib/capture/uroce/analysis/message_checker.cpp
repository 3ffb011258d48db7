#include "message_checker.hpp"

#include <fmt/format.h>

#include "sequence.hpp"

namespace uroce::analysis {

void MessageChecker::start_at(Psn first) {
  forget();
  previous_ = {first + 0xFFFFFF, wire::op::send_only, 0, 0, 0};
}

bool MessageChecker::follows(Psn psn) const {
  return previous_ && psn == previous_->psn + (mtu_ == 0 ? 1 : read_psns(previous_->read_length, mtu_));
}

std::optional<Violation> MessageChecker::check(const wire::Headers& headers, std::uint32_t size, std::uint64_t frame,
                                               const Context& context) {
  const wire::OpcodeInfo& info = headers.info();
  const std::int32_t step = previous_ ? headers.psn - previous_->psn : -1;
  // Mirrors often show each frame twice.
  if (previous_ && step == 0 && headers.opcode == previous_->opcode && size == previous_->size) return std::nullopt;

  std::optional<Violation> violation;
  if (previous_ && follows(headers.psn)) {
    violation = check_order(headers, *previous_, context.may_be_partial);
  } else {
    mtu_ = 0;
    if (step <= 0 || info.operation != wire::Operation::write) announced_.reset();
    if (announced_ && headers.psn - announced_->first >= std::int64_t{read_psns(announced_->length, announced_->mtu)})
      announced_.reset();
  }
  if (info.first || violation) announced_.reset();
  if (!violation) violation = check_length(headers, size, context);

  const bool is_full = !info.last && wire::is_path_mtu(size);
  const std::optional<std::uint32_t> length = info.reth != 0 ? headers.length : context.asked;
  if (info.first && is_full && length && *length > size) announced_ = {headers.psn, *length, size};
  if (is_full) mtu_ = size;
  if (violation) mtu_ = 0;
  if (info.last || violation) announced_.reset();
  previous_ = {headers.psn, headers.opcode,   size, info.operation == wire::Operation::read ? headers.length : 0,
               frame,       headers.source_qp};
  return violation;
}

std::optional<Violation> MessageChecker::check_order(const wire::Headers& headers, const Previous& previous,
                                                     bool may_be_partial) {
  const wire::OpcodeInfo& info = headers.info();
  const wire::OpcodeInfo& before = wire::opcode_table[previous.opcode];
  if (!before.last && !info.first && info.xrceth != 0 && before.xrceth != 0 && headers.source_qp != previous.srq)
    return Violation{Kind::opcode_order,
                     fmt::format("{} at PSN {} names SRQ {:#x}, but its message began in SRQ {:#x} (frame {})",
                                 wire::opcode_name(headers.opcode), headers.psn.value(), headers.source_qp,
                                 previous.srq, previous.frame)};
  if (before.last ? info.first : !info.first && info.operation == before.operation) return std::nullopt;
  // A responder drops what it is sending when a READ is repeated, and may answer that from a First or a Middle.
  if (info.is_response() && (!before.last || (may_be_partial && wire::is_path_mtu(previous.size)))) return std::nullopt;

  const std::string packet = fmt::format("{} at PSN {}", wire::opcode_name(headers.opcode), headers.psn.value());
  if (previous.frame == 0) return Violation{Kind::opcode_order, packet + " opens the connection, so it has no First"};
  return Violation{Kind::opcode_order,
                   fmt::format("{} follows {} (frame {}), so {}", packet, wire::opcode_name(previous.opcode),
                               previous.frame, before.last ? "it has no First" : "that message has no Last")};
}

std::optional<Violation> MessageChecker::check_length(const wire::Headers& headers, std::uint32_t size,
                                                      const Context& context) const {
  const wire::OpcodeInfo& info = headers.info();
  const auto mismatch = [](std::string message) { return Violation{Kind::length_mismatch, std::move(message)}; };
  const std::uint32_t mtu = announced_ ? announced_->mtu : mtu_;
  if (mtu != 0 && (info.last ? size > mtu : size != mtu))
    return mismatch(fmt::format("this {} carries {} bytes, but earlier packets show a path MTU of {}",
                                wire::opcode_name(headers.opcode), size, mtu));

  const std::optional<std::uint32_t> length = announced_ ? announced_->length : context.asked;
  if (!length) return std::nullopt;
  const std::uint64_t total = size + (announced_ ? std::uint64_t{mtu} * (headers.psn - announced_->first) : 0);
  if (info.last ? total == *length : total < *length) return std::nullopt;
  if (context.may_be_partial && total < *length && wire::is_path_mtu(size)) return std::nullopt;
  return mismatch(fmt::format("the {} {} {} bytes, but {} {}", info.is_response() ? "READ response" : "WRITE",
                              info.last ? "ends after" : "goes on after", total,
                              info.is_response() ? "the request asked for" : "its RETH announced", *length));
}

}  // namespace uroce::analysis
