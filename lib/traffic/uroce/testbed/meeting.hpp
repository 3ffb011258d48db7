#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <uroce/testbed/control_connection.hpp>

// The ways in which the hosts' processes find each other.
namespace uroce::testbed {

/// Whether mpirun or srun has started this process as one of several.
bool is_launched();
/// Loads MPI, which nothing else of the program needs. Throws std::invalid_argument if the build has none.
std::unique_ptr<Peers> meet_through_mpi();
/// The first host listens at `place`, "ADDRESS" or "ADDRESS:PORT", and the others call it, whichever starts first.
/// Throws std::runtime_error if they have not all come within a minute.
std::unique_ptr<Peers> meet_at(const std::string& place, std::uint32_t rank, const std::vector<std::string>& names,
                               const std::function<bool()>& stop_requested);

}  // namespace uroce::testbed
