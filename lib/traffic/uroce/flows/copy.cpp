#include "copy.hpp"

#include <fmt/format.h>

namespace uroce::flows {
namespace {

constexpr std::uint64_t usual_piece_bytes = 256 << 10;

}  // namespace

Copy::Copy(CopyRequest request, std::size_t qps)
    : request_(std::move(request)),
      piece_bytes_(request_.immediate ? std::max<std::uint64_t>(total_bytes(), 1) : usual_piece_bytes),
      // Slots are freed in order, so a faster QP needs spare ones to run ahead of a slower.
      slots_(request_.immediate ? 1 : pieces_per_qp * (2 * qps - 1)) {}

MutableBytes Copy::memory(provider::Provider& provider) {
  const std::scoped_lock lock(mutex_);
  if (memory_.size() == 0) {
    memory_ = provider.allocate(slots_ * piece_bytes_);
    std::ranges::fill(memory_.bytes(), 0);  // untouched pages would fault during the run
  }
  return memory_.bytes();
}

auto Copy::attempt(const auto& action) {
  const std::scoped_lock lock(mutex_);
  try {
    return action();
  } catch (...) {
    has_failed_ = true;
    throw;
  }
}

void Copy::admit(const RegionOffer& offer) {
  attempt([&] {
    if (!offer_)
      take_first_offer(offer);
    else if (offer.daemon == 0 || offer != offer_)
      throw std::runtime_error(
          "the peer's addresses do not lead to one region of one daemon; name only the addresses of one uroced, "
          "of this version or later");
  });
}

void Copy::take_first_offer(const RegionOffer& offer) {
  const bool writes = request_.opcode == Opcode::write;
  if (!allows(offer.access, writes ? Access::remote_write : Access::remote_read))
    throw std::runtime_error(
        fmt::format(R"(region "{}" does not have "{}" in its access)", request_.region, writes ? "write" : "read"));
  if (request_.offset > offer.size || total_bytes() > offer.size - request_.offset)
    throw std::runtime_error(fmt::format("{} bytes at offset {} do not fit region \"{}\", which has {}", total_bytes(),
                                         request_.offset, request_.region, offer.size));
  const bool can_flush = allows(offer.access, Access::flush_persistent);
  if (request_.flush && !can_flush)
    throw std::runtime_error(fmt::format("region \"{}\" has no file, so it cannot be made durable", request_.region));
  request_.flush = writes && can_flush;
  request_.length = request_.length.value_or(offer.size - request_.offset);
  offer_ = offer;
}

/// Without the FLUSH. An empty file still has its immediate to deliver.
std::uint64_t Copy::piece_count() const {
  return request_.immediate ? 1 : total_bytes() / piece_bytes_ + (total_bytes() % piece_bytes_ != 0 ? 1 : 0);
}

Copy::Piece Copy::piece_numbered(std::uint64_t number) const {
  const std::uint64_t position = number * piece_bytes_;
  return {position,
          memory_.bytes().subspan(number % slots_ * piece_bytes_, std::min(piece_bytes_, total_bytes() - position))};
}

std::optional<Copy::Piece> Copy::claim() {
  return attempt([&]() -> std::optional<Piece> {
    if (has_failed_) return std::nullopt;
    if (!given_back_.empty()) {
      const Piece piece = given_back_.front();
      given_back_.erase(given_back_.begin());
      return piece;
    }
    const std::uint64_t number = retired_ + has_completed_.size();
    const bool is_flush = request_.flush && number == piece_count() && has_completed_.empty();
    if (!is_flush && (number >= piece_count() || has_completed_.size() == slots_)) return std::nullopt;
    has_completed_.push_back(false);
    if (is_flush) return Piece{.is_flush = true};
    if (request_.opcode == Opcode::write) request_.exchange(piece_numbered(number).bytes);
    return piece_numbered(number);
  });
}

void Copy::complete(const Piece& piece) {
  attempt([&] {
    completed_bytes_ += piece.bytes.size();
    has_completed_.at(piece.is_flush ? 0 : piece.position / piece_bytes_ - retired_) = true;
    for (; !has_failed_ && !has_completed_.empty() && has_completed_.front(); has_completed_.pop_front(), ++retired_)
      if (request_.opcode == Opcode::read) request_.exchange(piece_numbered(retired_).bytes);
  });
}

void Copy::give_back(const Piece& piece) {
  const std::scoped_lock lock(mutex_);
  // A WRITE with immediate may have arrived, and a second copy would be a second event.
  has_failed_ |= request_.immediate && !piece.is_flush;
  given_back_.push_back(piece);
}

bool Copy::can_go_on() const {
  const std::scoped_lock lock(mutex_);
  return !has_failed_;
}

Copy::Progress Copy::progress() const {
  const std::scoped_lock lock(mutex_);
  const bool knows_length = offer_ || request_.region.empty();
  return {completed_bytes_, total_bytes(), knows_length && retired_ == piece_count() + (request_.flush ? 1 : 0)};
}

}  // namespace uroce::flows
