#pragma once

#include <deque>

#include <uroce/nvme/target_queue.hpp>

namespace uroce::test {

inline constexpr std::string_view test_nqn = "nqn.2026-01.org.example:test";

/// A target whose subsystem has three namespaces of 512 KiB: 1 in memory, 2 on a disk, and 3 in memory and read-only.
/// The disk ends no request until the test says so.
struct ModelTarget : nvme::Disk {
  static constexpr std::uint64_t blocks = 1024;

  ModelTarget() {
    subsystem.namespaces = {make_namespace(1, memory), make_namespace(2, {}), make_namespace(3, read_only_memory)};
    reload();
  }

  static std::shared_ptr<nvme::Namespace> make_namespace(std::uint32_t id, MutableBytes bytes) {
    return std::make_shared<nvme::Namespace>(nvme::Namespace{.id = id,
                                                             .uuid = nvme::uuid_from_name(std::to_string(id)),
                                                             .blocks = blocks,
                                                             .read_only = id == 3,
                                                             .memory = bytes});
  }

  void reload() {
    table.apply(std::make_shared<nvme::Catalog>(
        nvme::Catalog{.subsystems = {subsystem},
                      .ports = {{IpAddress::parse("192.0.2.1")}, {IpAddress::parse("198.51.100.1")}},
                      .generation = table.catalog().generation + 1}));
  }

  void start(nvme::DiskRequest& request) override { started.push_back(&request); }
  void note_stall(const nvme::DiskRequest& /*request*/) override { ++stalls; }
  void poll(std::vector<nvme::DiskRequest*>& /*ended*/) override {}

  nvme::DiskRequest& end_oldest(nvme::StatusCode status) {
    using Kind = nvme::DiskRequest::Kind;
    nvme::DiskRequest& request = *started.front();
    started.pop_front();
    request.status = status;
    std::uint8_t* const place = disk.data() + request.offset;
    if (request.kind == Kind::read) std::copy_n(place, request.length, request.data);
    if (request.kind == Kind::write) std::copy_n(request.data, request.length, place);
    if (request.kind >= Kind::zero) std::fill_n(place, request.length, 0);
    return request;
  }

  std::vector<std::uint8_t> memory = std::vector<std::uint8_t>(blocks * 512, 1);
  std::vector<std::uint8_t> disk = std::vector<std::uint8_t>(blocks * 512, 2);
  std::vector<std::uint8_t> read_only_memory = std::vector<std::uint8_t>(blocks * 512, 3);
  std::deque<nvme::DiskRequest*> started;
  int stalls = 0;
  std::vector<std::string> access_log;
  nvme::Subsystem subsystem{.nqn = std::string(test_nqn), .allow = {Subnet::parse("192.0.2.0/24")}};
  nvme::NamespaceTable table{0, [](MutableBytes) { return nvme::NamespaceTable::Registration{}; }};
  nvme::Target target{0, {}, [this](const nvme::Connected&, nvme::Traffic traffic, std::string_view result) {
                        access_log.push_back(std::to_string(traffic.read) + " " + std::string(result));
                      }};
};

/// One queue of that target, with the QP and the host's memory at its other end.
class ModelHost : Pinned {
 public:
  static constexpr RemoteAddress buffer{0x10000, 0x77};
  static constexpr nvme::QueueShape shape{.entries = 8, .capsule_bytes = 4096, .buffers = 2, .buffer_bytes = 128 << 10};

  ModelHost(ModelTarget& target, std::uint16_t number)
      : queue({.target = target.target,
               .table = target.table,
               .disk = &target,
               .shape = shape,
               .memory = {target_memory.data()},
               .id = {number},
               .queue = number,
               .peer = IpAddress::parse("192.0.2.2"),
               .address = IpAddress::parse("192.0.2.1")}),
        number_(number) {
    run();
  }

  /// False if the target has no receive for it.
  bool send_bytes(Bytes capsule) {
    if (receives_.empty() || queue.is_closed()) return false;
    const ReceiveRequest receive = receives_.front();
    receives_.pop_front();
    std::ranges::copy(capsule, local_of(receive.local));
    queue.on_completion(
        {.id = receive.id, .opcode = Opcode::receive, .byte_length = static_cast<std::uint32_t>(capsule.size())});
    run();
    return true;
  }

  bool send(const nvme::Command& command, Bytes carried = {}) {
    std::vector<std::uint8_t> capsule(sizeof command + carried.size());
    store(capsule.data(), command);
    std::ranges::copy(carried, capsule.begin() + sizeof command);
    return send_bytes(capsule);
  }

  /// For a command that is answered at once. Its data is at the start of `memory`.
  nvme::Response ask(nvme::Command command, std::uint32_t length = 0, Bytes carried = {}) {
    if (length != 0) command.sgl = nvme::Sgl::keyed(buffer, length);
    responses.clear();
    send(command, carried);
    return responses.at(0);
  }

  nvme::Response connect(std::uint16_t controller = nvme::any_controller, std::string_view subsystem = test_nqn,
                         std::string_view host = "nqn.host", std::uint32_t keep_alive_ms = 5000) {
    nvme::ConnectData data{.controller = controller};
    std::ranges::copy(subsystem, data.subsystem.begin());
    std::ranges::copy(host, data.host.begin());
    store(memory.data(), data);
    return ask(nvme::Command::fabrics(nvme::FabricsType::connect,
                                      {std::uint32_t{number_} << 16, shape.entries - 1, keep_alive_ms}),
               sizeof data);
  }

  nvme::Response configure(std::uint32_t value) {
    return ask(nvme::Command::fabrics(nvme::FabricsType::property_set, {0, 0x14, value}));
  }

  /// Does what the queue asks for, until it asks for nothing.
  void run() {
    for (bool has_more = true; has_more;) {
      nvme::WorkRequests work;
      queue.take_work(work);
      receives_.insert(receives_.end(), work.receives.begin(), work.receives.end());
      for (const SendRequest& request : work.sends()) execute(request);
      has_more = !work.sends().empty() || queue.has_work();
      for (; acknowledges && !unacknowledged_.empty(); unacknowledged_.pop_front(), has_more = true)
        queue.on_completion(unacknowledged_.front());
    }
  }

  std::vector<std::uint8_t> target_memory = std::vector<std::uint8_t>(shape.memory_bytes());
  nvme::TargetQueue queue;
  std::vector<std::uint8_t> memory = std::vector<std::uint8_t>(128 << 10, 9);
  std::vector<nvme::Response> responses;
  std::vector<std::uint32_t> invalidated;
  std::size_t probes = 0;
  bool acknowledges = true;

 private:
  static std::uint8_t* local_of(const SgeList& list) {
    return reinterpret_cast<std::uint8_t*>(list.elements().front().address);  // NOLINT(performance-no-int-to-ptr)
  }

  void execute(const SendRequest& request) {
    if (queue.is_closed()) return;
    if (!request.inline_data.empty()) {
      responses.push_back(load<nvme::Response>(request.inline_data.data()));
      if (request.opcode == Opcode::send_with_invalidate) invalidated.push_back(request.invalidate);
    } else if (request.local.elements().empty()) {
      ++probes;
    } else {
      const std::uint32_t length = request.local.elements().front().length;
      const std::uint64_t at = request.remote.address - buffer.address;
      if (request.remote.rkey != buffer.rkey || at > memory.size() || length > memory.size() - at) {
        queue.close("REM_ACCESS_ERR");
        return;
      }
      if (request.opcode == Opcode::write) std::copy_n(local_of(request.local), length, &memory[at]);
      if (request.opcode == Opcode::read) std::copy_n(&memory[at], length, local_of(request.local));
    }
    if (request.signaled) unacknowledged_.push_back({.id = request.id, .opcode = request.opcode});
  }

  std::uint16_t number_;
  std::deque<ReceiveRequest> receives_;
  std::deque<Completion> unacknowledged_;
};

/// A controller that is enabled, with one I/O queue.
struct ModelController {
  ModelController() {
    id = admin.connect().result;
    admin.configure(0x460001);
    io.connect(id);
    std::ranges::fill(io.memory, 9);
  }

  void end_disk_request(nvme::StatusCode status = nvme::StatusCode::success) {
    const nvme::DiskRequest& request = model.end_oldest(status);
    ModelHost& host = nvme::WorkId::queue_in(request.id) == 0 ? admin : io;
    host.queue.on_disk_request_ended(request);
    host.run();
  }

  void reload() {
    model.reload();
    for (ModelHost* host : {&admin, &io}) host->queue.on_catalog_applied();
    admin.queue.announce_changes();
    admin.run();
  }

  ModelTarget model;
  ModelHost admin{model, 0};
  ModelHost io{model, 1};
  std::uint16_t id = 0;
};

}  // namespace uroce::test
