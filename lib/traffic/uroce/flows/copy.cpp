#include "copy.hpp"

#include <fmt/format.h>

#include <uroce/base/entropy.hpp>

namespace uroce::flows {
namespace {

constexpr std::uint64_t usual_piece_bytes = 256 << 10;

}  // namespace

Copy::Copy(CopyRequest request, std::size_t qps)
    : request_(std::move(request)),
      piece_bytes_(request_.immediate ? std::max<std::uint64_t>(total_bytes(), 1) : usual_piece_bytes),
      // Slots are freed in order, so a faster QP needs spare ones to run ahead of a slower.
      slots_(request_.immediate ? 1 : pieces_per_qp * (2 * qps - 1)),
      id_(system_entropy()()) {
  if (request_.region.empty() && request_.flush) last_steps_ = {Piece::Kind::flush};
}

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
    else if (offer.daemon == 0 || !offer.is_same_region(*offer_))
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
  // A daemon that does not tell its identity keeps no length either.
  if (writes && offer.daemon != 0) {
    if (!request_.is_partial) begin_notice_ = BeginNotice::due;
    last_steps_.push_back(Piece::Kind::end_notice);
  }
  if (request_.flush) last_steps_.push_back(Piece::Kind::flush);
  const std::uint64_t stored = std::min(offer.stored.value_or(offer.size), offer.size);
  if (!writes && !request_.length) {
    if (!request_.reads_all && offer.is_unfinished)
      throw std::runtime_error(
          fmt::format("a put to region \"{}\" has failed or is still under way, so old and new data are mixed there; "
                      "put it again, or give --length to read it as it is",
                      request_.region));
    if (!request_.reads_all && request_.offset > stored)
      throw std::runtime_error(fmt::format(
          "what was put in region \"{}\" ends at {} bytes, before this offset; give --length to read beyond it",
          request_.region, stored));
    request_.length = (request_.reads_all ? offer.size : stored) - request_.offset;
  }
  offer_ = offer;
}

/// Of data. An empty file still has its immediate to deliver.
std::uint64_t Copy::piece_count() const {
  if (!request_.length) return UINT64_MAX;
  return request_.immediate ? 1 : total_bytes() / piece_bytes_ + (total_bytes() % piece_bytes_ != 0 ? 1 : 0);
}

Copy::Piece Copy::piece_numbered(std::uint64_t number) const {
  const std::uint64_t position = number * piece_bytes_;
  const std::uint64_t size = std::min(piece_bytes_, request_.length.value_or(UINT64_MAX) - position);
  return {.position = position, .bytes = memory_.bytes().subspan(number % slots_ * piece_bytes_, size)};
}

bool Copy::fill(std::uint64_t number) {
  const Piece piece = piece_numbered(number);
  if (exchanged_ < piece.bytes.size()) {
    const std::optional<std::size_t> count = request_.exchange(piece.bytes.subspan(exchanged_));
    exchanged_ += count.value_or(0);
    if (offer_ && piece.position + exchanged_ > offer_->size - request_.offset)
      throw std::runtime_error(
          fmt::format("the input is longer than the {} bytes that region \"{}\" has room for, and only a part is there",
                      offer_->size - request_.offset, request_.region));
    if (count && exchanged_ < piece.bytes.size()) return false;
    if (!count) request_.length = piece.position + exchanged_;
  }
  exchanged_ = 0;
  return number < piece_count();
}

std::optional<Copy::Piece> Copy::claim() {
  return attempt([&]() -> std::optional<Piece> {
    if (has_failed_) return std::nullopt;
    if (!given_back_.empty()) {
      const Piece piece = given_back_.front();
      given_back_.erase(given_back_.begin());
      return piece;
    }
    if (begin_notice_ == BeginNotice::claimed) return std::nullopt;
    retire_completed();
    const std::uint64_t number = retired_ + has_completed_.size();
    if (number >= piece_count()) {
      if (!has_completed_.empty() || number - piece_count() == last_steps_.size()) return std::nullopt;
      has_completed_.push_back(false);
      return Piece{.kind = last_steps_[number - piece_count()]};
    }
    if (has_completed_.size() == slots_ || (request_.opcode == Opcode::write && !fill(number))) return std::nullopt;
    // Only once there is data, so that an input that fails at once leaves the region as it was.
    if (begin_notice_ == BeginNotice::due) {
      begin_notice_ = BeginNotice::claimed;
      exchanged_ = piece_numbered(number).bytes.size();
      return Piece{.kind = Piece::Kind::begin_notice};
    }
    has_completed_.push_back(false);
    return piece_numbered(number);
  });
}

void Copy::complete(const Piece& piece) {
  attempt([&] {
    if (piece.kind == Piece::Kind::begin_notice) {
      begin_notice_ = BeginNotice::none;
      return;
    }
    completed_bytes_ += piece.bytes.size();
    has_completed_.at(piece.kind != Piece::Kind::data ? 0 : piece.position / piece_bytes_ - retired_) = true;
    retire_completed();
  });
}

PutNotice Copy::notice_for(const Piece& piece) const {
  using enum PutNotice::Kind;
  if (piece.kind == Piece::Kind::begin_notice) return {.kind = begins, .put = id_};
  return {request_.is_partial ? part_ends : ends, request_.offset + progress().total_bytes, id_};
}

void Copy::retire_completed() {
  for (; !has_failed_ && !has_completed_.empty() && has_completed_.front(); has_completed_.pop_front(), ++retired_) {
    if (request_.opcode == Opcode::write) continue;
    const MutableBytes bytes = piece_numbered(retired_).bytes;
    exchanged_ += request_.exchange(bytes.subspan(exchanged_)).value_or(0);
    if (exchanged_ < bytes.size()) return;
    exchanged_ = 0;
  }
}

void Copy::give_back(const Piece& piece) {
  const std::scoped_lock lock(mutex_);
  // A WRITE with immediate may have arrived, and a second copy would be a second event.
  has_failed_ |= request_.immediate && piece.kind == Piece::Kind::data;
  given_back_.push_back(piece);
}

bool Copy::can_go_on() const {
  const std::scoped_lock lock(mutex_);
  return !has_failed_;
}

Copy::Progress Copy::progress() const {
  const std::scoped_lock lock(mutex_);
  const bool knows_steps = request_.length && (offer_ || request_.region.empty());
  return {completed_bytes_, total_bytes(), knows_steps && retired_ == piece_count() + last_steps_.size()};
}

}  // namespace uroce::flows
