#pragma once

#include <cstdint>
#include <vector>

namespace uroce::flows {

constexpr std::uint32_t round_up(std::uint32_t size, std::uint32_t step) { return (size + step - 1) / step * step; }

/// Message sizes, as a cumulative distribution that is linear between its points. The first point's share all has the
/// first point's size.
class Sizes {
 public:
  struct Point {
    std::uint32_t size = 0;
    double share = 0;

    bool operator==(const Point&) const = default;
  };

  explicit Sizes(std::uint32_t only = 0) : points_{{only, 1}} {}
  /// Neither sizes nor shares may fall, and the last share is 1.
  explicit Sizes(std::vector<Point> points) : points_(std::move(points)) {}
  /// Each size from `least` to `most` is as likely as any other.
  static Sizes between(std::uint32_t least, std::uint32_t most);

  /// The size at `share`, which is above 0 and up to 1.
  std::uint32_t at(double share) const;
  double mean() const;
  /// With each point's size rounded up to a multiple of `step`, and none empty.
  Sizes in_steps_of(std::uint32_t step) const;
  std::uint32_t largest() const { return points_.back().size; }
  bool is_fixed() const { return points_.front().size == largest(); }
  const std::vector<Point>& points() const { return points_; }

 private:
  std::vector<Point> points_;
};

}  // namespace uroce::flows
