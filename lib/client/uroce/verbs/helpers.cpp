// The calls that need no device. Programs match on these names, so they are the usual ones.
#include <fcntl.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include <uroce/base/file_descriptor.hpp>

namespace uroce::verbs {
namespace {

const char* name_at(std::span<const char* const> names, int index, const char* otherwise = "unknown") {
  return index >= 0 && index < std::ssize(names) ? names[index] : otherwise;
}

struct LinkRate {
  ibv_rate code;
  int megabits;
  /// Of 2.5 Gb/s, or -1 where verbs gives none.
  int multiple;
};

constexpr std::array<LinkRate, 23> link_rates{{
    {IBV_RATE_2_5_GBPS, 2500, 1},     {IBV_RATE_5_GBPS, 5000, 2},         {IBV_RATE_10_GBPS, 10000, 4},
    {IBV_RATE_20_GBPS, 20000, 8},     {IBV_RATE_30_GBPS, 30000, 12},      {IBV_RATE_40_GBPS, 40000, 16},
    {IBV_RATE_60_GBPS, 60000, 24},    {IBV_RATE_80_GBPS, 80000, 32},      {IBV_RATE_120_GBPS, 120000, 48},
    {IBV_RATE_14_GBPS, 14062, -1},    {IBV_RATE_56_GBPS, 56250, -1},      {IBV_RATE_112_GBPS, 112500, -1},
    {IBV_RATE_168_GBPS, 168750, -1},  {IBV_RATE_25_GBPS, 25781, -1},      {IBV_RATE_100_GBPS, 103125, -1},
    {IBV_RATE_200_GBPS, 206250, -1},  {IBV_RATE_300_GBPS, 309375, -1},    {IBV_RATE_28_GBPS, 28125, 11},
    {IBV_RATE_50_GBPS, 53125, 20},    {IBV_RATE_400_GBPS, 425000, 160},   {IBV_RATE_600_GBPS, 637500, 240},
    {IBV_RATE_800_GBPS, 850000, 320}, {IBV_RATE_1200_GBPS, 1275000, 480},
}};

template <typename T>
LinkRate rate_with(T LinkRate::* field, T value) {
  const auto* found = std::ranges::find(link_rates, value, field);
  return found != link_rates.end() && value > 0 ? *found : LinkRate{IBV_RATE_MAX, -1, -1};
}

}  // namespace

extern "C" {

int ibv_rate_to_mult(ibv_rate rate) { return rate_with(&LinkRate::code, rate).multiple; }
int ibv_rate_to_mbps(ibv_rate rate) { return rate_with(&LinkRate::code, rate).megabits; }
ibv_rate mult_to_ibv_rate(int mult) { return rate_with(&LinkRate::multiple, mult).code; }
ibv_rate mbps_to_ibv_rate(int mbps) { return rate_with(&LinkRate::megabits, mbps).code; }

const char* ibv_node_type_str(ibv_node_type node_type) {
  static constexpr std::array names{"InfiniBand channel adapter",
                                    "InfiniBand switch",
                                    "InfiniBand router",
                                    "iWARP NIC",
                                    "usNIC",
                                    "usNIC UDP",
                                    "unspecified"};
  return name_at(names, node_type - IBV_NODE_CA);
}

const char* ibv_port_state_str(ibv_port_state port_state) {
  static constexpr std::array names{"no state change (NOP)", "down", "init", "armed", "active", "active defer"};
  return name_at(names, port_state);
}

const char* ibv_wc_status_str(ibv_wc_status status) {
  static constexpr std::array names{"success",
                                    "local length error",
                                    "local QP operation error",
                                    "local EE context operation error",
                                    "local protection error",
                                    "Work Request Flushed Error",
                                    "memory management operation error",
                                    "bad response error",
                                    "local access error",
                                    "remote invalid request error",
                                    "remote access error",
                                    "remote operation error",
                                    "transport retry counter exceeded",
                                    "RNR retry counter exceeded",
                                    "local RDD violation error",
                                    "remote invalid RD request",
                                    "aborted error",
                                    "invalid EE context number",
                                    "invalid EE context state",
                                    "fatal error",
                                    "response timeout error",
                                    "general error"};
  return name_at(names, status);
}

const char* ibv_event_type_str(ibv_event_type event) {
  static constexpr std::array names{"CQ error",
                                    "local work queue catastrophic error",
                                    "invalid request local work queue error",
                                    "local access violation work queue error",
                                    "communication established",
                                    "send queue drained",
                                    "path migrated",
                                    "path migration request error",
                                    "local catastrophic error",
                                    "port active",
                                    "port error",
                                    "LID change",
                                    "P_Key change",
                                    "SM change",
                                    "SRQ catastrophic error",
                                    "SRQ limit reached",
                                    "last WQE reached",
                                    "client reregistration",
                                    "GID table change",
                                    "WQ fatal",
                                    "Device link speed change"};
  return name_at(names, event);
}

const char* rdma_event_str(rdma_cm_event_type event) {
  static constexpr std::array names{
      "RDMA_CM_EVENT_ADDR_RESOLVED",  "RDMA_CM_EVENT_ADDR_ERROR",        "RDMA_CM_EVENT_ROUTE_RESOLVED",
      "RDMA_CM_EVENT_ROUTE_ERROR",    "RDMA_CM_EVENT_CONNECT_REQUEST",   "RDMA_CM_EVENT_CONNECT_RESPONSE",
      "RDMA_CM_EVENT_CONNECT_ERROR",  "RDMA_CM_EVENT_UNREACHABLE",       "RDMA_CM_EVENT_REJECTED",
      "RDMA_CM_EVENT_ESTABLISHED",    "RDMA_CM_EVENT_DISCONNECTED",      "RDMA_CM_EVENT_DEVICE_REMOVAL",
      "RDMA_CM_EVENT_MULTICAST_JOIN", "RDMA_CM_EVENT_MULTICAST_ERROR",   "RDMA_CM_EVENT_ADDR_CHANGE",
      "RDMA_CM_EVENT_TIMEWAIT_EXIT",  "RDMA_CM_EVENT_ADDRINFO_RESOLVED", "RDMA_CM_EVENT_ADDRINFO_ERROR",
      "RDMA_CM_EVENT_USER",           "RDMA_CM_EVENT_INTERNAL"};
  return name_at(names, event, "UNKNOWN EVENT");
}

const char* ibv_get_sysfs_path() { return "/sys"; }

/// Reads one line, and returns its length.
int ibv_read_sysfs_file(const char* dir, const char* file, char* buf, std::size_t size) {
  const FileDescriptor opened(open((std::string(dir) + '/' + file).c_str(), O_RDONLY | O_CLOEXEC));
  ssize_t length = opened ? read(opened.get(), buf, size) : -1;
  if (length > 0 && buf[length - 1] == '\n') --length;
  if (length < 0 || static_cast<std::size_t>(length) == size) return -1;
  buf[length] = '\0';
  return static_cast<int>(length);
}

}  // extern "C"
}  // namespace uroce::verbs
