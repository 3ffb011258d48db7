#pragma once

#include <uroce/ibverbs/handles.hpp>
#include <uroce/provider/provider.hpp>

namespace uroce::ibverbs {

/// A copy of librdmacm's event. No ID can be destroyed while the original is held.
struct CmEvent {
  rdma_cm_event_type kind{};
  /// A reject reason, or a negative errno.
  int status = 0;
  rdma_cm_id* id = nullptr;
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  PrivateData private_data{};
};

/// What an ID's context points to.
class CmHandler {
 public:
  virtual void on_event(const CmEvent& event) = 0;

 protected:
  ~CmHandler() = default;
};

/// The kernel's connection manager.
class CmChannel {
 public:
  CmChannel();

  Owned<rdma_cm_id> create_id(CmHandler& handler);
  /// Hands the waiting events to their handlers, and returns how many there were. It is a system call.
  std::size_t dispatch();

 private:
  Owned<rdma_event_channel> channel_;
};

/// A peer's request. Destroying its ID rejects it.
struct VerbsIncoming : provider::Incoming {
  explicit VerbsIncoming(const CmEvent& event) : request(event), id(event.id) { id->context = nullptr; }
  IpAddress peer() const override;
  Bytes private_data() const override { return request.private_data.bytes(); }

  CmEvent request;
  Owned<rdma_cm_id> id;
};

sockaddr_storage socket_address(const IpAddress& address, std::uint16_t port);

template <typename Value>
void set_option(rdma_cm_id& id, int level, int name, Value value) {
  check(rdma_set_option(&id, level, name, &value, sizeof value), "the kernel's connection manager refuses an option");
}

}  // namespace uroce::ibverbs
