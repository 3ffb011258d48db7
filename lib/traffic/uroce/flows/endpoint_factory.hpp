#pragma once

#include <uroce/flows/actor.hpp>

// Which actors a host of a plan has.
namespace uroce::flows {

/// What they will take, by host. It is cheap, so that a plan that does not fit can be refused first.
std::vector<Demand> demands_of(const Plan& plan);
std::vector<std::unique_ptr<Actor>> make_actors(Site& site, std::uint32_t host);

}  // namespace uroce::flows
