#pragma once

#include <map>
#include <string>
#include <vector>

namespace uroce::cli {

/// Runs a program with these variables added, passes signals on to it, and returns its status from `waitpid`.
int run_child_program(std::vector<std::string> words, const std::map<std::string, std::string>& variables,
                      std::initializer_list<int> inherited);

/// The exit status for what `run_child_program` returned. If a signal ended the program, it ends this process too.
int end_as_child_did(int wait_status);

}  // namespace uroce::cli
