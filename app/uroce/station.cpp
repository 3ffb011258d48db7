#include "station.hpp"

namespace uroce::cli {

std::string NativeStation::addresses() const {
  std::string list;
  for (const Subnet& subnet : host_.addresses()) list += (list.empty() ? "" : ", ") + subnet.address.to_string();
  return list;
}

std::optional<std::string> NativeStation::take_drop() {
  using enum Drop;
  static constexpr std::array routine{foreign_mac,    not_roce,     psn_gap,   duplicate,
                                      stale_response, response_gap, no_receive};
  while (const std::optional<DropRecord> drop = lcore_.device().take_drop())
    if (std::ranges::find(routine, drop->fault.reason) == routine.end()) return drop->to_string();
  return std::nullopt;
}

void NativeStation::on_each_lcore(const std::function<void(Station&, std::size_t)>& work) {
  host_.on_each_lcore([&](Lcore& lcore) {
    NativeStation station(host_, lcore.index());
    work(station, lcore.index());
  });
}

}  // namespace uroce::cli
