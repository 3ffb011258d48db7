#include "sizes.hpp"

#include <algorithm>
#include <cmath>

namespace uroce::flows {

Sizes Sizes::between(std::uint32_t least, std::uint32_t most) {
  return Sizes({{least, 1 / (most - least + 1.0)}, {most, 1}});
}

std::uint32_t Sizes::at(double share) const {
  const auto above = std::ranges::lower_bound(points_, share, {}, &Point::share);
  if (above == points_.begin()) return above->size;
  const Point& below = above[-1];
  const double way = (share - below.share) / (above->share - below.share);
  return below.size + static_cast<std::uint32_t>(std::ceil(way * (above->size - below.size)));
}

Sizes Sizes::in_steps_of(std::uint32_t step) const {
  std::vector<Point> points = points_;
  for (Point& point : points) point.size = round_up(std::max(point.size, 1U), step);
  return Sizes(std::move(points));
}

double Sizes::mean() const {
  double mean = points_.front().size * points_.front().share;
  for (std::size_t i = 1; i < points_.size(); ++i) {
    const Point& below = points_[i - 1];
    const Point& above = points_[i];
    const double middle = (std::min<double>(below.size + 1.0, above.size) + above.size) / 2;
    mean += middle * (above.share - below.share);
  }
  return mean;
}

}  // namespace uroce::flows
