// The functions that rdma-core gained between 44 and 65. The build's headers may or may not declare them and their
// types, so each has a C++ name of its own.
#include <sys/mman.h>

#include <bit>

#include "cm_state.hpp"

namespace uroce::verbs {

/// `ibv_buf`, which programs cannot look into.
struct DeviceBuffer {
  ibv_pd* pd;
  void* start;
  std::size_t size;
};

/// `ibv_mr_init_attr`. It grows, so a member may be read only if `fields` names it.
struct RegionRequest {
  static constexpr std::uint64_t has_iova = 1;
  static constexpr std::uint64_t has_address = 2;
  static constexpr std::uint64_t has_file = 4;
  static constexpr std::uint64_t has_file_offset = 8;
  static constexpr std::uint64_t has_buffer = 32;

  std::size_t length;
  int access;
  std::uint64_t fields;
  std::uint64_t iova;
  void* address;
  int file;
  std::uint64_t file_offset;
  void* dma_handle;
  const DeviceBuffer* buffer;
};

extern "C" {
ibv_mr* newer_reg_mr_ex(ibv_pd* pd, const RegionRequest* request) __asm__("ibv_reg_mr_ex");
void* newer_alloc_buf(ibv_pd* pd, std::size_t size, DeviceBuffer** buffer) __asm__("ibv_alloc_buf");
void newer_free_buf(DeviceBuffer* buffer) __asm__("ibv_free_buf");
ibv_mr* newer_reg_buf_mr(ibv_pd* pd, const DeviceBuffer* buffer, void* address, std::size_t length,
                         int access) __asm__("ibv_reg_buf_mr");
int newer_export_buf_dmabuf_fd(const DeviceBuffer* buffer) __asm__("ibv_export_buf_dmabuf_fd");
int newer_query_port_speed(ibv_context* context, std::uint32_t port,
                           std::uint64_t* speed) __asm__("ibv_query_port_speed");
int newer_resolve_addrinfo(rdma_cm_id* id, const char* node, const char* service,
                           const rdma_addrinfo* hints) __asm__("rdma_resolve_addrinfo");
int newer_query_addrinfo(rdma_cm_id* id, rdma_addrinfo** info) __asm__("rdma_query_addrinfo");
int newer_write_cm_event(rdma_cm_id* id, int type, int status, std::uint64_t argument) __asm__("rdma_write_cm_event");
}

namespace {

enum NewerEvent : std::uint8_t { address_info_resolved = 16, address_info_error, user_event };

CmEvent& raise_newer_event(CmId& id, NewerEvent type, int status) {
  CmEvent& event = raise_event(id, RDMA_CM_EVENT_TIMEWAIT_EXIT, status);
  // An older header's enum cannot hold the value.
  const int value = type;
  std::memcpy(&event.event, &value, sizeof event.event);
  return event;
}

void check_region_request(const ibv_pd* pd, const RegionRequest& request) {
  using Request = RegionRequest;
  constexpr std::uint64_t of_file = Request::has_file | Request::has_file_offset;
  require((request.fields & ~(Request::has_iova | Request::has_address | of_file | Request::has_buffer)) == 0,
          "comp_mask names a DMA handle or an unknown field", EOPNOTSUPP);
  const bool has_address = (request.fields & Request::has_address) != 0;
  const bool has_buffer = (request.fields & Request::has_buffer) != 0;
  require(has_address ? (request.fields & of_file) == 0 : (request.fields & Request::has_file) != 0 && !has_buffer,
          "comp_mask must name either an address or a descriptor, and a buffer needs an address");
  if (!has_buffer) return;
  require(request.buffer != nullptr && request.buffer->pd == pd, "the buffer was not allocated from this domain");
  const std::size_t offset =
      reinterpret_cast<std::uintptr_t>(request.address) - reinterpret_cast<std::uintptr_t>(request.buffer->start);
  require(offset <= request.buffer->size && request.length <= request.buffer->size - offset,
          "the range is not inside the buffer");
}

/// From the bits that stand for them in `ibv_port_attr`.
std::uint64_t lanes_of(const ibv_port_attr& port) {
  return std::array{1, 4, 8, 12, 2}.at(std::countr_zero(port.active_width));
}
std::uint64_t lane_megabits_of(const ibv_port_attr& port) {
  return std::array{2'500, 5'000, 10'000, 10'000, 14'000, 25'000, 50'000, 100'000}.at(
      std::countr_zero(port.active_speed));
}

}  // namespace

ibv_mr* newer_reg_mr_ex(ibv_pd* pd, const RegionRequest* request) {
  if (guarded([&] { check_region_request(pd, *request); }, "ibv_reg_mr_ex") != 0) return nullptr;
  const auto has = [&](std::uint64_t field) { return (request->fields & field) != 0; };
  if (has(RegionRequest::has_file))
    return ibv_reg_dmabuf_mr(pd, has(RegionRequest::has_file_offset) ? request->file_offset : 0, request->length,
                             has(RegionRequest::has_iova) ? request->iova : 0, request->file, request->access);
  const auto iova = has(RegionRequest::has_iova) ? request->iova : reinterpret_cast<std::uintptr_t>(request->address);
  return ibv_reg_mr_iova2(pd, request->address, request->length, iova, request->access);
}

void* newer_alloc_buf(ibv_pd* pd, std::size_t size, DeviceBuffer** buffer) {
  const auto allocate = [&] {
    auto made = std::make_unique<DeviceBuffer>(DeviceBuffer{pd, nullptr, size});
    made->start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(made->start != MAP_FAILED, "a buffer of that size cannot be mapped", errno);
    *buffer = made.release();
  };
  return guarded(allocate, "ibv_alloc_buf") == 0 ? (*buffer)->start : nullptr;
}

void newer_free_buf(DeviceBuffer* buffer) {
  if (buffer != nullptr) munmap(buffer->start, buffer->size);
  delete buffer;
}

ibv_mr* newer_reg_buf_mr(ibv_pd* pd, const DeviceBuffer* buffer, void* address, std::size_t length, int access) {
  const RegionRequest request{
      length, access, RegionRequest::has_address | RegionRequest::has_buffer, 0, address, -1, 0, nullptr, buffer};
  return newer_reg_mr_ex(pd, &request);
}

int newer_export_buf_dmabuf_fd(const DeviceBuffer* /*buffer*/) {
  return minus_one_for(fail_with(ENODATA, "the buffer is ordinary memory", "ibv_export_buf_dmabuf_fd"));
}

/// In units of 100 Mb/s.
int newer_query_port_speed(ibv_context* context, std::uint32_t port, std::uint64_t* speed) {
  ibv_port_attr attributes{};
  if (const int error = ibv_query_port(context, std::min<std::uint32_t>(port, UINT8_MAX), &attributes)) return error;
  return guarded([&] { *speed = lanes_of(attributes) * lane_megabits_of(attributes) / 100; }, "ibv_query_port_speed");
}

/// The name is looked up before it returns, so the event is ready at once.
int newer_resolve_addrinfo(rdma_cm_id* id, const char* node, const char* service, const rdma_addrinfo* hints) {
  constexpr int asks_subnet_administrator = 0x10;
  if (hints != nullptr && (hints->ai_flags & asks_subnet_administrator) != 0)
    return minus_one_for(fail_with(EINVAL, "RAI_SA needs an InfiniBand port", "rdma_resolve_addrinfo"));
  rdma_addrinfo* found = nullptr;
  const int status = rdma_getaddrinfo(node, service, hints, &found);
  decltype(CmId::address_info) result(status == 0 ? found : nullptr, rdma_freeaddrinfo);
  const auto report = [&](CmId& asking) {
    asking.address_info = std::move(result);
    raise_newer_event(asking, status == 0 ? address_info_resolved : address_info_error, status);
  };
  return on_id(id, report, "rdma_resolve_addrinfo") == 0 ? await_event(id) : -1;
}

int newer_query_addrinfo(rdma_cm_id* id, rdma_addrinfo** info) {
  const auto take = [&](CmId& asking) {
    require(info != nullptr, "there is nowhere to put the result");
    require(asking.address_info != nullptr, "no address has been resolved since the last query", ENOENT);
    *info = asking.address_info.release();
  };
  return on_id(id, take, "rdma_query_addrinfo");
}

int newer_write_cm_event(rdma_cm_id* id, int type, int status, std::uint64_t argument) {
  const auto write_event = [&](CmId& target) {
    require(type == user_event, "a program can write only RDMA_CM_EVENT_USER");
    std::memcpy(&raise_newer_event(target, user_event, status).param, &argument, sizeof argument);
  };
  return on_id(id, write_event, "rdma_write_cm_event");
}

}  // namespace uroce::verbs
