#include <mpi.h>
#include <unistd.h>

#include <deque>

#include <uroce/testbed/control_connection.hpp>

// The only code that uses MPI. No call of it is collective or waits, so that a rank that dies holds up no other.
namespace uroce::testbed {
namespace {

/// A message's kind is its tag.
class MpiConnection final : public ControlConnection {
 public:
  explicit MpiConnection(int rank) : rank_(rank) {}

  void send(const Message& message) override {
    Transfer& transfer = sending_.emplace_back(message);
    if (MPI_Isend(transfer.message.body.data(), static_cast<int>(message.body.size()), MPI_BYTE, rank_,
                  static_cast<int>(message.kind), MPI_COMM_WORLD, &transfer.request) != MPI_SUCCESS)
      sending_.pop_back();
  }

  std::optional<Message> receive() override {
    while (!sending_.empty() && sending_.front().has_ended()) sending_.pop_front();
    if (!receiving_) start_receiving();
    if (!receiving_ || !receiving_->has_ended()) return std::nullopt;
    std::optional<Message> message = std::move(receiving_->message);
    receiving_.reset();
    return message;
  }

  bool has_unsent() const override { return !sending_.empty(); }

 private:
  struct Transfer {
    explicit Transfer(Message of) : message(std::move(of)) {}

    bool has_ended() {
      int ended = 0;
      if (MPI_Test(&request, &ended, MPI_STATUS_IGNORE) == MPI_SUCCESS) return ended != 0;
      message = {Message::Kind::lost, "MPI cannot reach it"};
      return true;
    }

    Message message;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void start_receiving() {
    int has_come = 0;
    MPI_Message handle{};
    MPI_Status status{};
    if (MPI_Improbe(rank_, MPI_ANY_TAG, MPI_COMM_WORLD, &has_come, &handle, &status) != MPI_SUCCESS || has_come == 0)
      return;
    int size = 0;
    MPI_Get_count(&status, MPI_BYTE, &size);
    Transfer& transfer = receiving_.emplace(Message{static_cast<Message::Kind>(status.MPI_TAG), std::string(size, 0)});
    MPI_Imrecv(transfer.message.body.data(), size, MPI_BYTE, &handle, &transfer.request);
  }

  int rank_;
  std::deque<Transfer> sending_;
  std::optional<Transfer> receiving_;
};

class MpiPeers final : public Peers {
 public:
  MpiPeers() {
    MPI_Init(nullptr, nullptr);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    for (int rank = 0; rank < size; ++rank) connections_.emplace_back(rank);
  }

  std::uint32_t rank() const override { return rank_; }
  std::uint32_t size() const override { return connections_.size(); }
  ControlConnection& connection_to(std::uint32_t rank) override { return connections_.at(rank); }
  std::uint32_t successor() const override { return 1; }
  bool shares_output() const override { return true; }

  void finalize() override {
    // It would wait for ever for a rank that has died just now.
    constexpr unsigned most_seconds = 30;
    alarm(most_seconds);
    MPI_Finalize();
    alarm(0);
  }

 private:
  int rank_ = 0;
  std::deque<MpiConnection> connections_;
};

}  // namespace
}  // namespace uroce::testbed

extern "C" uroce::testbed::Peers* uroce_join_mpi() { return new uroce::testbed::MpiPeers; }
