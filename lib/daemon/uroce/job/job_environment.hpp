#pragma once

#include <uroce/job/foreground_program.hpp>
#include <uroce/job/job_folder.hpp>

namespace uroce::job {

/// dlopen finds the libraries through the search path. They are also preloaded, which overrides a program's RPATH.
void add_libraries(Variables& variables, const JobFolder& job);

}  // namespace uroce::job
