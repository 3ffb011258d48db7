#pragma once

// The whole public API. A program gets its `Device` from a host, such as <uroce/host/host.hpp>.
#include <uroce/api/connection.hpp>
#include <uroce/api/device.hpp>
#include <uroce/api/memory.hpp>
#include <uroce/api/queues.hpp>
