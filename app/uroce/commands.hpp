#pragma once

#include "command.hpp"

namespace uroce::cli {

Command bench_command();
Command capture_command();
Command check_command();
Command compare_command();
Command conform_command();
Command craft_command();
Command decode_command();
Command demo_command();
Command doctor_command();
Command events_command();
Command explain_command();
Command get_command();
Command learn_command();
Command ls_command();
Command private_daemon_command();
Command put_command();
Command run_command();
Command status_command();
Command emit_command();
Command replay_command();
Command switch_command();
Command top_command();
Command traffic_command();

}  // namespace uroce::cli
