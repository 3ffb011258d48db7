#pragma once

#include <uroce/flows/flow_endpoint.hpp>

// Works out which flow endpoints a host has in a plan.
namespace uroce::flows {

/// What they will take, by host. It is cheap, so that a plan that does not fit can be refused first.
std::vector<Demand> demands_of(const Plan& plan);
Demand demand_of(const Plan& plan, std::uint32_t host);
std::vector<std::unique_ptr<FlowEndpoint>> make_endpoints(HostResources& resources, std::uint32_t host);

}  // namespace uroce::flows
