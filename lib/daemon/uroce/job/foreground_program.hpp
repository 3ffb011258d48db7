#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace uroce::job {

using Variables = std::map<std::string, std::string>;
using OnNote = std::function<void(std::string_view)>;

/// Runs a program with these variables added, passes signals on to it, and returns its status from `waitpid`. As in a
/// shell, a program that cannot be run gives a note and the exit status 126 or 127.
int run_in_foreground(const std::vector<std::string>& command, const Variables& variables,
                      std::initializer_list<int> inherited, const OnNote& on_note);

/// The exit status for what `run_in_foreground` returned. If a signal ended the program, it ends this process too.
int end_as_child_did(int wait_status);

}  // namespace uroce::job
