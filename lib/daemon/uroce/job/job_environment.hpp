#pragma once

#include <uroce/job/foreground_program.hpp>
#include <uroce/job/job_folder.hpp>

namespace uroce::job {

/// Preloads the libraries. From then on their hooks keep them in the environment of each new program.
void add_libraries(Variables& variables, const JobFolder& job);

/// After the job: says which of its programs could not see the device, and why.
void note_lost_devices(const std::string& program, const JobFolder& job, const OnNote& on_note);

}  // namespace uroce::job
