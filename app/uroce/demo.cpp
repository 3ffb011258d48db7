#include <uroce/base/signals.hpp>
#include <uroce/demo/demo.hpp>
#include <uroce/ports/peer_process.hpp>

#include "commands.hpp"
#include "output.hpp"
#include "port_arguments.hpp"

namespace uroce::cli {
namespace {

int run_demo(const Arguments& arguments) {
  catch_stop_signals();
  HostOptions options = ports_in(arguments, Role::client).front();
  options.link = ports::private_link();
  const std::vector<HostOptions> peer_options = own_peer_ports(arguments, {&options, 1});
  const IpAddress server = peer_options.front().addresses.front().address;
  const ports::PeerProcess peer(peer_options, demo::run_server);
  const Json result = demo::run_client(options, server, [&](const std::string& line) {
    if (!arguments.json()) print_line(line);
    flush_output();
  });
  if (arguments.json())
    print_json(result);
  else
    print_line("\nNext: `uroce bench write --help`, or `uroce demo --capture demo.pcap` and `uroce decode demo.pcap`.");
  return 0;
}

}  // namespace

Command demo_command() {
  return {.name = "demo",
          .help = "Watch two processes connect, move verified data and recover from a loss",
          .options = {file_option("--capture", FileUse::output(), "Write the packets of the ladder to a pcap file")},
          .run = run_demo};
}

}  // namespace uroce::cli
