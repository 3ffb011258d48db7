#include "commands.hpp"

int main(int argc, char** argv) {
  using namespace uroce::cli;
  return run_program({.name = "uroce",
                      .help = "A RoCEv2 RDMA stack in user space, on DPDK",
                      .subcommands =
                          {
                              demo_command(),    bench_command(),   emit_command(),
                              replay_command(),  switch_command(),  traffic_command(),
                              compare_command(), run_command(),     private_daemon_command(),
                              decode_command(),  check_command(),   explain_command(),
                              craft_command(),   learn_command(),   put_command(),
                              get_command(),     ls_command(),      status_command(),
                              top_command(),     capture_command(), events_command(),
                              doctor_command(),  conform_command(),
                          }},
                     argc, argv);
}
